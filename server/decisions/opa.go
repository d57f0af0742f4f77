package decisions

import (
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
)

// Decision is the endpoint whose result is {"allow":…}.
func Decision(call *server.Call) admin.Endpoint {
	e := new(decision)
	e.open(call)
	return e
}

// Allow is the endpoint whose result is true or false.
func Allow(call *server.Call) admin.Endpoint {
	e := &decision{bare: true}
	e.open(call)
	return e
}

// Filter is the endpoint whose result is the allowed ones of a list of resources.
func Filter(call *server.Call) admin.Endpoint {
	e := new(filter)
	e.open(call)
	return e
}

// opa speaks as OPA's Data API does.
type opa struct{ asker }

func (o *opa) sendResult() {
	if id := o.call.DecisionID(); len(id) > 0 {
		o.reply = append(append(append(o.reply, `,"decision_id":"`...), id...), '"')
	}
	o.write("}")
	o.send(fasthttp.StatusOK)
}

func (o *opa) WriteError(status int, _, reason string) {
	code := "invalid_parameter"
	switch {
	case status == fasthttp.StatusUnauthorized, status == fasthttp.StatusForbidden:
		code = "unauthorized"
	case status >= fasthttp.StatusInternalServerError:
		code = "internal_error"
	}
	o.reply = append(o.reply[:0], `{"code":"`+code+`","message":`...)
	o.quote(reason)
	o.write("}")
	o.send(status)
}

type decision struct {
	opa
	bare bool
}

func (d *decision) Describe() error {
	if err := d.readBody(maxQuestionBytes); err != nil {
		return err
	}
	d.call.Errand = &d.errand
	return d.reader.request(&d.question, nil)
}

func (d *decision) Serve() {
	switch ruling := &d.errand.Ruling; {
	case d.bare && ruling.Allow:
		d.write(`{"result":true`)
	case d.bare:
		d.write(`{"result":false`)
	case ruling.Allow:
		d.write(`{"result":{"allow":true}`)
	default:
		d.write(`{"result":{"allow":false,"refusal":`)
		d.quote(ruling.Refusal)
		d.write("}")
	}
	d.sendResult()
}

type filter struct {
	opa
	objects []object
}

func (f *filter) Describe() error {
	if err := f.readBody(maxBatchBytes); err != nil {
		return err
	}
	if err := f.reader.request(&f.question, &f.objects); err != nil {
		return err
	}
	switch {
	case f.objects == nil:
		return invalid("input.resources is missing")
	case f.question.action == "":
		return invalid("input.action is missing")
	}
	for i, object := range f.objects {
		f.question.object = object
		if err := f.errand.Asker.Ask(); err != nil {
			return invalid("resources[%d]: %s", i, messageOf(err))
		}
	}
	return nil
}

func (f *filter) Serve() {
	f.write(`{"result":{"allowed":[`)
	separator := ""
	for _, object := range f.objects {
		f.question.object = object
		if halted, err := f.judgeItem(); halted || err != nil {
			f.WriteError(fasthttp.StatusServiceUnavailable, engine.Unavailable, haltedReason)
			return
		}
		if f.errand.Ruling.Allow {
			f.write(separator + `{"kind":"` + string(object.kind) + `","name":`)
			f.quote(object.name)
			f.write("}")
			separator = ","
		}
	}
	f.write("]}")
	f.sendResult()
}

func (f *filter) Done() {
	f.objects = nil
	f.asker.Done()
}

// The fields of a policy's input, so that a record's can be sent again. Those
// that the configuration has the last word on are passed over.
var (
	requestFields   = []string{"input"}
	sharedFields    = []string{"surface", "route", "principal", "operator_enabled", "vhost", "tenant", "effects", "action", "routing_key", "client_ip"}
	inputFields     = append([]string{"resource"}, sharedFields...)
	filterFields    = append([]string{"resources"}, sharedFields...)
	principalFields = []string{"kind", "name", "tags", "scopes", "groups", "vhosts", "scoped"}
	tenantFields    = []string{"name", "plan", "features", "status"}
	resourceFields  = []string{"kind", "name", "permitted"}
)

// request reads a whole body. If objects is not nil, the input has a list of resources.
func (r *reader) request(q *question, objects *[]object) error {
	given := false
	for m := r.members("the body", requestFields); m.next(); given = true {
		r.input(q, objects)
	}
	if err := r.finish(); err != nil || given {
		return err
	}
	return invalid(`the body has no "input"`)
}

func (r *reader) input(q *question, objects *[]object) {
	fields := inputFields
	if objects != nil {
		fields = filterFields
	}
	for m := r.members("input", fields); m.next(); {
		switch m.name {
		case "principal":
			r.principal(&q.principal)
		case "vhost":
			q.vhost = r.text("vhost")
		case "tenant":
			q.tenant = r.tenant()
		case "action":
			q.action = identity.Action(r.text("action"))
		case "resource":
			q.object = r.object()
		case "resources":
			*objects = []object{}
			for r.Array("resources"); r.element("resources", len(*objects)); {
				*objects = append(*objects, r.object())
			}
		case "operator_enabled":
			r.Skip()
		default:
			r.circumstance(m.name, &q.circumstances)
		}
	}
}

func (r *reader) principal(p *principal) {
	for m := r.members("principal", principalFields); m.next(); {
		switch m.name {
		case "kind":
			p.kind = identity.Kind(r.text("principal.kind"))
		case "name":
			p.name = r.text("principal.name")
		default:
			r.Skip()
		}
	}
}

func (r *reader) tenant() (name string) {
	for m := r.members("tenant", tenantFields); m.next(); {
		if m.name == "name" {
			name = r.text("tenant.name")
		} else {
			r.Skip()
		}
	}
	return name
}

func (r *reader) object() (o object) {
	for m := r.members("resource", resourceFields); m.next(); {
		switch m.name {
		case "kind":
			o.kind = input.Kind(r.text("resource.kind"))
		case "name":
			o.name = r.text("resource.name")
		default:
			r.Skip()
		}
	}
	return o
}
