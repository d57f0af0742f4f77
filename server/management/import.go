package management

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

const (
	maxImportBytes = 32 << 20
	importTimeout  = 30 * time.Minute
)

// upload is a document on its way through the decision.
type upload struct {
	document *definitions.Document
	// asked gives the place of each distinct object in the question.
	asked map[engine.Object]int
	needs []need
	// presumed are the exchanges that are no topics on the document's word alone.
	presumed map[exchangeName]bool
}

// need ties an entry, by its error, to an object that the policy must allow.
type need struct {
	entry  *error
	object int
}

var errEntryRefused = errors.New(refusals[accessRefused].Reason)

func (h *handler) readImport() error {
	content, err := h.uploadedFile()
	if err != nil {
		return err
	}
	document, err := definitions.ParseForVhost("body", content, h.param("vhost"))
	if located, ok := errors.AsType[*source.Error](err); ok {
		err = fmt.Errorf("line %d: %w", max(located.Position.Line, 1), located.Err)
	}
	if err != nil {
		return &engine.Rejection{Refusal: server.BadRequest, Message: err.Error()}
	}
	if h.call.Vhost != "" {
		keepToVhost(document.Vhosts, h.call.Vhost)
	}
	h.upload = &upload{document: document, asked: map[engine.Object]int{}, presumed: map[exchangeName]bool{}}
	describe(h, document.Vhosts, func(v *topology.Vhost) (string, []engine.Object) { return v.Name, []engine.Object{{}} })
	describe(h, document.Permissions, func(p *definitions.Permission) (string, []engine.Object) { return p.Vhost, []engine.Object{{}} })
	describe(h, document.Exchanges, func(e *topology.Exchange) (string, []engine.Object) {
		return e.Vhost, declaring(input.Exchange, e.Name, e.Arguments)
	})
	describe(h, document.Queues, func(q *topology.Queue) (string, []engine.Object) {
		return q.Vhost, declaring(input.Queue, q.Name, q.Arguments)
	})
	isTopic := h.topicsOf(document)
	describe(h, document.Bindings, func(b *topology.Binding) (string, []engine.Object) {
		source := engine.Object{Action: identity.Read, Kind: input.Exchange, Name: policyName(b.Source)}
		destination := engine.Object{Action: identity.Write, Kind: input.Kind(b.DestinationType), Name: b.Destination}
		if b.DestinationType == topology.KindExchange {
			destination.Name = policyName(b.Destination)
		}
		if isTopic(b.Vhost, b.Source) {
			source.RoutingKey, destination.RoutingKey = b.RoutingKey, b.RoutingKey
		}
		return b.Vhost, []engine.Object{source, destination}
	})
	return nil
}

// topicsOf tells whether an exchange may be of the type topic once a document's are declared.
// It notes where it has only the document's word against that.
func (h *handler) topicsOf(document *definitions.Document) func(vhost, name string) bool {
	declared := map[exchangeName]bool{}
	for i := range document.Exchanges {
		if e := &document.Exchanges[i]; e.Err == nil {
			key := exchangeName{e.Value.Vhost, e.Value.Name}
			declared[key] = declared[key] || e.Value.Type == topicType
		}
	}
	return func(vhost, name string) bool {
		if existing := h.snapshot.Exchange(vhost, name); existing != nil {
			return existing.Type == topicType
		}
		if topic, known := declared[exchangeName{vhost, name}]; topic || !known {
			return true
		}
		h.upload.presumed[exchangeName{vhost, name}] = true
		return false
	}
}

func keepToVhost(vhosts []definitions.Entry[topology.Vhost], name string) {
	for i := range vhosts {
		if vhosts[i].Err == nil && vhosts[i].Value.Name != name {
			vhosts[i].Err = errors.New("an import into one vhost declares no other")
		}
	}
}

func declaring(kind input.Kind, name string, arguments topology.Arguments) []engine.Object {
	return append(overflow(kind, name, arguments), engine.Object{Action: identity.Configure, Kind: kind, Name: name})
}

// describe adds to the question what each usable entry would do in its vhost.
func describe[T any](h *handler, entries []definitions.Entry[T], does func(*T) (vhost string, objects []engine.Object)) {
	for i := range entries {
		if entries[i].Err != nil {
			continue
		}
		vhost, objects := does(&entries[i].Value)
		if slices.ContainsFunc(objects, hasLineBreak) {
			entries[i].Err = errLineBreak
			continue
		}
		for _, object := range objects {
			if vhost != h.call.Vhost { // The record would repeat the path's, however long, for each entry.
				object.Vhost = vhost
			}
			place, known := h.upload.asked[object]
			if !known {
				place = len(h.call.Objects)
				h.upload.asked[object], h.call.Objects = place, append(h.call.Objects, object)
			}
			h.upload.needs = append(h.upload.needs, need{&entries[i].Err, place})
		}
	}
}

// uploadedFile returns the body, or the part of a form that is named "file".
func (h *handler) uploadedFile() ([]byte, error) {
	mediaType, parameters, _ := mime.ParseMediaType(string(h.call.HTTP.Request.Header.ContentType()))
	if mediaType != "application/json" && mediaType != "multipart/form-data" {
		return nil, &engine.Rejection{Refusal: unsupportedMedia, Message: "send Content-Type: application/json, or a multipart form"}
	}
	body, err := h.call.Body(maxImportBytes)
	if err != nil || mediaType == "application/json" {
		return body, err
	}
	form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for part, err := form.NextPart(); err == nil; part, err = form.NextPart() {
		if part.FormName() != "file" {
			continue
		}
		if content, err := io.ReadAll(part); err == nil {
			return content, nil
		}
	}
	return nil, &engine.Rejection{Refusal: server.BadRequest, Message: `the form has no complete part named "file"`}
}

func (h *handler) runImport() {
	if !h.vhostFound() {
		return
	}
	for _, need := range h.upload.needs {
		if h.call.Objects[need.object].Refused {
			*need.entry = errEntryRefused
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), importTimeout)
	defer cancel()
	broker := h.surface.options.Broker
	if len(h.upload.presumed) > 0 && h.call.State.Revision.ReadsRoutingKey(input.Management) {
		broker = sourcesFirst{broker, h.upload.presumed}
	}
	report, err := definitions.Import(ctx, h.upload.document, broker, h.call.State.Directory)
	if err != nil {
		h.brokerFailed(err)
		return
	}
	h.outcome.Applied, h.outcome.Unapplied = report.Applied, report.Unapplied
	if len(report.Findings) == 0 {
		h.call.HTTP.SetStatusCode(fasthttp.StatusNoContent)
		return
	}
	h.send(fasthttp.StatusBadRequest, encode(struct {
		failure
		*definitions.Report
	}{badRequest(report.Reason()), report}))
}
