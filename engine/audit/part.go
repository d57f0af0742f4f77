package audit

import (
	"strconv"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/internal/prefetch"
)

// Part is a piece of a record that many decisions share. Make one with
// [NewPart], and do not change its Value.
type Part[T any] struct {
	// fields is the part as it stands in a line, with its leading comma.
	fields string

	Value T
}

// NewPart encodes a value once, for any number of entries.
func NewPart[T Basis | Route | Caller | Verdict](value T) *Part[T] {
	part := &Part[T]{Value: value}
	b := make([]byte, 0, 512)
	switch v := any(&part.Value).(type) {
	case *Basis:
		b = appendBasis(b, v)
	case *Route:
		b = appendRoute(b, v)
	case *Caller:
		b = appendCaller(b, v)
	case *Verdict:
		b = appendVerdict(b, v)
	}
	part.fields = string(b)
	return part
}

// Prefetch says that an entry with this part will soon be appended.
func (p *Part[T]) Prefetch() { prefetch.Text(p.fields) }

// Name names the caller as grants do: "user:alice".
func (c *Caller) Name() string {
	return (&identity.Principal{Kind: c.Principal.Kind, Name: c.Principal.Name}).String()
}

// Each part's first field is written even when empty: a reader finds the part by it.

func appendBasis(b []byte, v *Basis) []byte {
	b = appendString(append(b, keyRevision...), v.Revision)
	b = appendText(b, keyDirectory, v.Directory)
	return appendFlag(b, keyOperator, v.OperatorEnabled)
}

func appendRoute(b []byte, v *Route) []byte {
	b = appendString(append(b, keySurface...), string(v.Surface))
	b = appendText(b, keyClass, string(v.Class))
	b = appendText(b, keyPattern, v.Pattern)
	return appendText(b, keyFeature, v.Feature)
}

func appendVerdict(b []byte, v *Verdict) []byte {
	b = strconv.AppendBool(append(b, keyAllow...), v.Allow)
	b = appendText(b, keyRefusal, v.Refusal)
	b = appendTexts(b, keyReasons, v.Reasons)
	return appendTexts(b, keyLines, v.Lines)
}

func appendCaller(b []byte, v *Caller) []byte {
	b = appendString(append(b, keyPrincipal...), v.Name())
	b = appendTexts(b, keyTags, v.Principal.Tags)
	b = appendTexts(b, keyScopes, v.Principal.Scopes)
	b = appendTexts(b, keyGroups, v.Principal.Groups)
	b = appendTexts(b, keyVhosts, v.Principal.Vhosts)
	b = appendFlag(b, keyScoped, v.Principal.Scoped)
	return appendTenant(b, &v.Tenant)
}

func appendTenant(b []byte, v *input.Tenant) []byte {
	b = appendText(b, keyTenant, v.Name)
	b = appendText(b, keyPlan, v.Plan)
	b = appendTexts(b, keyFeatures, v.Features)
	return appendText(b, keyStatus, string(v.Status))
}
