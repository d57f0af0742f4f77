package decisions

import (
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

// evaluation is an AuthZEN request, or the part of one that an item of a batch gives.
type evaluation struct {
	question
	hasSubject, hasAction, hasResource, hasContext bool
	// subjectIP is where the specification's own examples have the client's address.
	subjectIP string
}

// evaluations is a whole body. Without items, the defaults are the one question.
type evaluations struct {
	defaults evaluation
	items    []evaluation
	semantic string
}

const (
	executeAll          = "execute_all"
	denyOnFirstDeny     = "deny_on_first_deny"
	permitOnFirstPermit = "permit_on_first_permit"
)

// complete takes each of the four parts whole, from the evaluation or else from the defaults.
func (e *evaluation) complete(defaults *evaluation) (question, error) {
	from := func(given bool) *evaluation {
		if given {
			return e
		}
		return defaults
	}
	subject := from(e.hasSubject)
	q := question{subject.principal, from(e.hasContext).circumstances, from(e.hasAction).action, from(e.hasResource).resource}
	if q.clientIP == "" {
		q.clientIP = subject.subjectIP
	}
	switch {
	case q.principal.kind == "" || q.principal.name == "":
		return q, invalid("a subject with a type and an id is required")
	case q.action == "":
		return q, invalid("an action with a name is required")
	case q.object.kind == "" || q.object.name == "":
		return q, invalid("a resource with a type and an id is required")
	}
	return q, nil
}

var (
	evaluationFields  = []string{"subject", "action", "resource", "context"}
	evaluationsFields = append([]string{"evaluations", "options"}, evaluationFields...)
	optionsFields     = []string{"evaluations_semantic"}
	entityFields      = []string{"type", "id", "properties"}
	actionFields      = []string{"name"}
	subjectProperties = []string{"ip_address"}
	placeProperties   = []string{"vhost", "tenant"}
	contextFields     = []string{"surface", "route", "effects", "routing_key", "client_ip"}
)

func (r *reader) evaluations(request *evaluations, takesBatch bool) error {
	fields := evaluationFields
	if takesBatch {
		fields = evaluationsFields
	}
	for m := r.members("the body", fields); m.next(); {
		switch m.name {
		case "evaluations":
			for r.Array("evaluations"); r.element("evaluations", len(request.items)); {
				request.items = append(request.items, evaluation{})
				for m := r.members("an evaluation", evaluationFields); m.next(); {
					r.part(m.name, &request.items[len(request.items)-1])
				}
			}
		case "options":
			request.semantic = r.semantic()
		default:
			r.part(m.name, &request.defaults)
		}
	}
	return r.finish()
}

func (r *reader) semantic() (semantic string) {
	for m := r.members("options", optionsFields); m.next(); {
		if semantic = r.text(m.name); semantic != executeAll && semantic != denyOnFirstDeny && semantic != permitOnFirstPermit {
			r.Failf("%s %q: want %s, %s or %s", m.name, semantic, executeAll, denyOnFirstDeny, permitOnFirstPermit)
		}
	}
	return semantic
}

func (r *reader) part(field string, e *evaluation) {
	switch field {
	case "subject":
		e.hasSubject = true
		r.subject(e)
	case "resource":
		e.hasResource = true
		r.resource(&e.resource)
	case "action":
		e.hasAction = true
		for m := r.members(field, actionFields); m.next(); {
			e.action = identity.Action(r.text("action.name"))
		}
	case "context":
		e.hasContext = true
		for m := r.members(field, contextFields); m.next(); {
			r.circumstance(m.name, &e.circumstances)
		}
	}
}

func (r *reader) subject(e *evaluation) {
	for m := r.members("subject", entityFields); m.next(); {
		switch m.name {
		case "type":
			e.principal.kind = identity.Kind(r.text("subject.type"))
		case "id":
			e.principal.name = r.text("subject.id")
		case "properties":
			for m := r.members("subject.properties", subjectProperties); m.next(); {
				e.subjectIP = r.text("subject.properties.ip_address")
			}
		}
	}
}

func (r *reader) resource(resource *resource) {
	for m := r.members("resource", entityFields); m.next(); {
		switch m.name {
		case "type":
			resource.kind = input.Kind(r.text("resource.type"))
		case "id":
			resource.name = r.text("resource.id")
		case "properties":
			for m := r.members("resource.properties", placeProperties); m.next(); {
				if m.name == "vhost" {
					resource.vhost = r.text("resource.properties.vhost")
				} else {
					resource.tenant = r.text("resource.properties.tenant")
				}
			}
		}
	}
}
