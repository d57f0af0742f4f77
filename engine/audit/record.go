package audit

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/mqgate/mqgate/engine/input"
)

// Record is a line of the log. A decision has all of its Entry, any other type
// only the Entry's Time, and its Note.
type Record struct {
	ID ID
	Entry
	Note
	// Line is the record as it is stored, without the newline.
	Line string
}

// Clone returns a copy that stays valid when r is used for the next record.
func (r *Record) Clone() *Record {
	clone := *r
	clone.Objects, clone.Lists = slices.Clone(r.Objects), slices.Clone(r.Lists)
	return &clone
}

// MainObject is the object that was refused, or else the first. It is nil if the request names none.
func (e *Entry) MainObject() *Object {
	if len(e.Objects) == 0 {
		return nil
	}
	return &e.Objects[max(slices.IndexFunc(e.Objects, func(o Object) bool { return o.Refused }), 0)]
}

// Input is what the policy was asked about the decision's [Entry.MainObject].
func (e *Entry) Input() input.Document { return e.InputFor(e.MainObject()) }

// InputFor is what the policy was asked about one object, or for nil about the request alone.
func (e *Entry) InputFor(object *Object) input.Document {
	document := input.Document{
		Surface:         e.Route.Value.Surface,
		Route:           e.Route.Value.Route,
		Principal:       e.Caller.Value.Principal,
		OperatorEnabled: e.Basis.Value.OperatorEnabled,
		Vhost:           e.Vhost,
		Tenant:          e.Caller.Value.Tenant,
		Effects:         e.Effects,
		RoutingKey:      e.RoutingKey,
	}
	if e.ClientIP.IsValid() {
		document.ClientIP = e.ClientIP.String()
	}
	if object != nil {
		document.Vhost, document.RoutingKey = cmp.Or(object.Vhost, e.Vhost), cmp.Or(object.RoutingKey, e.RoutingKey)
		if object.Kind != "" {
			document.Action = object.Action
			document.Resource = &input.Resource{Kind: object.Kind, Name: object.Name, Permitted: object.Permitted}
		}
	}
	return document
}

// AppendJSON appends the record as one JSON object. A decision gets its type,
// its input, and the promised fields that its line leaves out for being empty.
func (r *Record) AppendJSON(b []byte) []byte {
	if r.Type != TypeDecision {
		return append(b, r.Line...)
	}
	b = append(append(b, r.Line[:len(r.Line)-1]...), keyType+`"`+TypeDecision+`"`...)
	if r.Route.Value.Class == "" {
		b = append(b, keyClass+`""`...)
	}
	if r.Method == "" {
		b = append(b, keyMethod+`""`...)
	}
	if len(r.Verdict.Value.Reasons) == 0 {
		b = append(b, keyReasons+`[]`...)
	}
	document := r.Input()
	return append(appendInput(append(b, `,"input":`...), &document), '}')
}

// appendInput writes what encoding/json would, several times faster.
func appendInput(b []byte, d *input.Document) []byte {
	b = appendString(append(b, `{"surface":`...), string(d.Surface))
	b = appendString(append(b, `,"route":{"class":`...), string(d.Route.Class))
	b = appendString(append(b, keyMethod...), d.Route.Method)
	b = appendString(append(b, keyPattern...), d.Route.Pattern)
	b = appendString(append(b, keyFeature...), d.Route.Feature)
	b = appendString(append(b, `},"principal":{"kind":`...), string(d.Principal.Kind))
	b = appendString(append(b, keyName...), d.Principal.Name)
	b = appendArray(append(b, keyTags...), d.Principal.Tags)
	b = appendArray(append(b, keyScopes...), d.Principal.Scopes)
	b = appendArray(append(b, keyGroups...), d.Principal.Groups)
	b = appendArray(append(b, keyVhosts...), d.Principal.Vhosts)
	b = strconv.AppendBool(append(b, keyScoped...), d.Principal.Scoped)
	b = strconv.AppendBool(append(b, "}"+keyOperator...), d.OperatorEnabled)
	b = appendString(append(b, keyVhost...), d.Vhost)
	b = appendString(append(b, `,"tenant":{"name":`...), d.Tenant.Name)
	b = appendString(append(b, keyPlan...), d.Tenant.Plan)
	b = appendArray(append(b, keyFeatures...), d.Tenant.Features)
	b = appendString(append(b, keyStatus...), string(d.Tenant.Status))
	b = appendArray(append(b, "}"+keyEffects...), d.Effects.Names())
	b = appendText(b, keyAction, string(d.Action))
	if d.Resource != nil {
		b = appendString(append(b, `,"resource":{"kind":`...), string(d.Resource.Kind))
		b = appendString(append(b, keyName...), d.Resource.Name)
		b = append(strconv.AppendBool(append(b, keyPermitted...), d.Resource.Permitted), '}')
	}
	b = appendString(append(b, keyRoutingKey...), d.RoutingKey)
	return append(appendString(append(b, keyClientIP...), d.ClientIP), '}')
}
