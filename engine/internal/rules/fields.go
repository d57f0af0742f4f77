package rules

import (
	"iter"
	"math/bits"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/mqgate/mqgate/engine/internal/memo"
)

// field is a leaf of the input document.
type field struct {
	// parent is "" for a field at the top.
	parent, name string
	key          func(memo.Key, *Facts) memo.Key
	value        func(*Facts) *ast.Term
}

var fields = [...]field{
	text("", "surface", func(f *Facts) string { return string(f.Surface) }),
	text("route", "class", func(f *Facts) string { return string(f.Route.Class) }),
	text("route", "method", func(f *Facts) string { return f.Route.Method }),
	text("route", "pattern", func(f *Facts) string { return f.Route.Pattern }),
	text("route", "feature", func(f *Facts) string { return f.Route.Feature }),
	text("principal", "kind", func(f *Facts) string { return string(f.Caller.Principal.Kind) }),
	text("principal", "name", func(f *Facts) string { return f.Caller.Principal.Name }),
	list("principal", "tags", func(f *Facts) []string { return f.Caller.Principal.Tags }),
	list("principal", "scopes", func(f *Facts) []string { return f.Caller.Principal.Scopes }),
	list("principal", "groups", func(f *Facts) []string { return f.Caller.Principal.Groups }),
	list("principal", "vhosts", func(f *Facts) []string { return f.Caller.Principal.Vhosts }),
	flag("principal", "scoped", func(f *Facts) bool { return f.Caller.Principal.Scoped }),
	flag("", "operator_enabled", func(f *Facts) bool { return f.OperatorEnabled }),
	text("", "vhost", func(f *Facts) string { return f.Vhost }),
	text("tenant", "name", func(f *Facts) string { return f.Caller.Tenant.Name }),
	text("tenant", "plan", func(f *Facts) string { return f.Caller.Tenant.Plan }),
	list("tenant", "features", func(f *Facts) []string { return f.Caller.Tenant.Features }),
	text("tenant", "status", func(f *Facts) string { return string(f.Caller.Tenant.Status) }),
	list("", "effects", func(f *Facts) []string { return f.Effects.Names() }),
	text("", "action", func(f *Facts) string { return string(f.Action) }),
	text("resource", "kind", func(f *Facts) string { return string(f.Resource.Kind) }),
	text("resource", "name", func(f *Facts) string { return f.Resource.Name }),
	flag("resource", "permitted", func(f *Facts) bool { return f.Resource.Permitted }),
	text("", "routing_key", func(f *Facts) string { return f.RoutingKey }),
	{name: "client_ip", key: addressKey, value: addressValue},
}

var (
	callerFields = fieldsUnder("principal") | fieldsUnder("tenant")
	// objectFields are absent when no object is in question.
	objectFields = fieldsUnder("action") | fieldsUnder("resource")
	nameField    = fieldsUnder("resource", "name")
	addressField = fieldsUnder("client_ip")
	// routeOrNodeFields are alike for all requests to one route under one configuration.
	routeOrNodeFields = fieldsUnder("surface") | fieldsUnder("route") | fieldsUnder("operator_enabled")
)

func text(parent, name string, get func(*Facts) string) field {
	return field{
		parent, name,
		func(k memo.Key, f *Facts) memo.Key { return k.Text(get(f)) },
		func(f *Facts) *ast.Term { return ast.StringTerm(strings.Clone(get(f))) },
	}
}

func flag(parent, name string, get func(*Facts) bool) field {
	return field{
		parent, name,
		func(k memo.Key, f *Facts) memo.Key { return k.Flag(get(f)) },
		func(f *Facts) *ast.Term { return ast.BooleanTerm(get(f)) },
	}
}

func list(parent, name string, get func(*Facts) []string) field {
	return field{
		parent, name,
		func(k memo.Key, f *Facts) memo.Key { return k.List(get(f)) },
		func(f *Facts) *ast.Term {
			terms := make([]*ast.Term, len(get(f)))
			for i, item := range get(f) {
				terms[i] = ast.StringTerm(item)
			}
			return ast.ArrayTerm(terms...)
		},
	}
}

func addressKey(k memo.Key, f *Facts) memo.Key {
	address := f.ClientIP.As16()
	return append(k.Number(f.ClientIP.BitLen()), address[:]...).Text(f.ClientIP.Zone())
}

func addressValue(f *Facts) *ast.Term {
	if !f.ClientIP.IsValid() {
		return ast.StringTerm("")
	}
	return ast.StringTerm(f.ClientIP.String())
}

// fieldSet has a bit for each of fields.
type fieldSet uint32

// fieldsUnder returns the fields that reading a path of the input can touch.
func fieldsUnder(path ...string) fieldSet {
	var set fieldSet
	for i, field := range fields {
		own := []string{field.parent, field.name}
		if field.parent == "" {
			own = own[1:]
		}
		shared := min(len(own), len(path))
		if strings.Join(own[:shared], ".") == strings.Join(path[:shared], ".") {
			set |= 1 << i
		}
	}
	return set
}

func (s fieldSet) all() iter.Seq[*field] {
	return func(yield func(*field) bool) {
		for i := range fields {
			if s&(1<<i) != 0 && !yield(&fields[i]) {
				return
			}
		}
	}
}

// document builds the input with only these fields, which is all of it that a
// query reading them can see.
func (s fieldSet) document(f *Facts) *ast.Term {
	if f.Action == "" {
		s &^= objectFields
	}
	var rootItems, groupItems [len(fields)][2]*ast.Term
	root, group := rootItems[:0], groupItems[:0]
	for ; s != 0; s &= s - 1 {
		i := bits.TrailingZeros32(uint32(s))
		item := ast.Item(fieldKeys[i].name, fields[i].value(f))
		if fields[i].parent == "" {
			root = append(root, item)
			continue
		}
		// A parent's fields stand together, so its last one closes it.
		if group = append(group, item); s&(s-1)&fieldKeys[i].siblings == 0 {
			root, group = append(root, ast.Item(fieldKeys[i].parent, ast.ObjectTerm(group...))), group[:0]
		}
	}
	return ast.ObjectTerm(root...)
}

// fieldKeys has, for each of fields, what building a document needs again and again.
var fieldKeys = func() (keys [len(fields)]struct {
	parent, name *ast.Term
	siblings     fieldSet
}) {
	for i, field := range fields {
		keys[i].parent, keys[i].name, keys[i].siblings = ast.StringTerm(field.parent), ast.StringTerm(field.name), fieldsUnder(field.parent)
	}
	return keys
}()
