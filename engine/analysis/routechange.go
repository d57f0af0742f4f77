package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// RouteChange is a row of a route table that is added, removed, changed or moved.
type RouteChange struct {
	Surface input.Surface `json:"surface"`
	Route   string        `json:"route"`
	// Before is "" for a new row, and After for one that is gone.
	Before string `json:"before"`
	After  string `json:"after"`
}

func routeChanges(before, after *Policy) []RouteChange {
	changes := []RouteChange{}
	for _, surface := range input.Surfaces {
		old, fresh := before.Revision.Routes(surface), after.Revision.Routes(surface)
		for _, route := range old {
			if was, is := describeRow(route, old, fresh), describeRow(rowIn(fresh, route), fresh, old); was != is {
				changes = append(changes, RouteChange{surface, route.Method + " " + route.Pattern, was, is})
			}
		}
		for _, route := range fresh {
			if rowIn(old, route) == nil {
				changes = append(changes, RouteChange{surface, route.Method + " " + route.Pattern, "", describeRow(route, fresh, old)})
			}
		}
	}
	return changes
}

func rowIn(table []*engine.Route, like *engine.Route) *engine.Route {
	if i := slices.IndexFunc(table, func(route *engine.Route) bool { return sameRow(route, like) }); i >= 0 {
		return table[i]
	}
	return nil
}

// describeRow says all that a row of a table settles. The order of catch-alls
// counts, among those that the other table has too.
func describeRow(route *engine.Route, table, other []*engine.Route) string {
	if route == nil {
		return ""
	}
	parts := []string{"class " + string(route.Class)}
	for _, field := range [][2]string{
		{"feature", route.Feature}, {"endpoint", route.Endpoint}, {"api", route.API}, {"effects", strings.Join(route.Effects.Names(), " and ")},
	} {
		if field[1] != "" {
			parts = append(parts, field[0]+" "+field[1])
		}
	}
	for _, rule := range route.Objects {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s %s from %s %s", rule.Action, rule.Kind, rule.From, rule.Param)))
	}
	if route.Partial {
		parts = append(parts, "partial")
	}
	if route.MustSee {
		parts = append(parts, "must_see")
	}
	if route.IsCatchAll() {
		earlier := slices.DeleteFunc(slices.Clone(table[:slices.Index(table, route)]), func(row *engine.Route) bool {
			return !row.IsCatchAll() || rowIn(other, row) == nil
		})
		parts = append(parts, fmt.Sprint("catch-all ", len(earlier)+1))
	}
	return strings.Join(parts, ", ")
}
