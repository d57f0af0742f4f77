package analysis

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

// Caller is a configured principal, or with any of the other fields a made-up one.
type Caller struct {
	// As names it as grants do: "user:alice".
	As     string
	Tags   []string
	Scopes []string
	Groups []string
	Role   string
	Tenant string
}

func (c Caller) madeUp() bool {
	return c.Tags != nil || c.Scopes != nil || c.Groups != nil || c.Role != "" || c.Tenant != ""
}

func (c Caller) principal(directory *identity.Directory) (*identity.Principal, error) {
	word, name, _ := strings.Cut(c.As, ":")
	kind := identity.Kind(strings.ToLower(word))
	switch {
	case kind == identity.KindAnonymous && name == "":
		return identity.Anonymous, nil
	case kind == identity.KindOpen && name == "":
		return identity.Open, nil
	case name == "" || !slices.Contains([]identity.Kind{identity.KindUser, identity.KindKey, identity.KindAdmin, identity.KindToken}, kind):
		return nil, fmt.Errorf("principal %q: want user:NAME, key:NAME, admin:NAME, token:NAME, open or anonymous%s", c.As, suggest(directory, c.As))
	}
	configured := directory.Principal(kind, name)
	switch {
	case configured != nil && !c.madeUp():
		return configured, nil
	case configured != nil:
		return c.changed(*configured, directory)
	case kind == identity.KindToken || c.madeUp():
		return c.changed(identity.Principal{Kind: kind, Name: name}, directory)
	}
	return nil, fmt.Errorf("there is no principal %q%s", c.As, suggest(directory, c.As))
}

func (c Caller) changed(p identity.Principal, directory *identity.Directory) (*identity.Principal, error) {
	for to, from := range map[*[]string][]string{&p.Tags: c.Tags, &p.Scopes: c.Scopes, &p.Groups: c.Groups} {
		if from != nil {
			*to = from
		}
	}
	if p.Role = c.Role; c.Tenant != "" {
		if p.Tenant = directory.Tenant(c.Tenant); p.Tenant == nil {
			return nil, fmt.Errorf("there is no tenant %q", c.Tenant)
		}
	}
	return &p, nil
}

func suggest(directory *identity.Directory, unknown string) string {
	const maxTypos, maxLength = 2, 128
	nearest, fewest := "", maxTypos+1
	_, name, _ := strings.Cut(unknown, ":")
	for _, p := range directory.Principals() {
		typos := levenshtein.ComputeDistance(strings.ToLower(unknown[:min(len(unknown), maxLength)]), strings.ToLower(p.String()))
		if p.Name == unknown || p.Name == name {
			typos = 0
		}
		if typos < fewest {
			nearest, fewest = p.String(), typos
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf(": did you mean %q?", nearest)
}

// whyNoLogin says why a listener would not let a principal log in, or is nil.
func whyNoLogin(directory *identity.Directory, p *identity.Principal, surface input.Surface, now time.Time) error {
	if p.Kind == identity.KindKey && slices.ContainsFunc(directory.Keys, func(key *identity.Key) bool { return key.Name == p.Name && key.ExpiredAt(now) }) {
		return errors.New("the key has expired")
	}
	if p.Kind != identity.KindAnonymous && !slices.Contains(kindsOf(directory, surface), p.Kind) {
		return fmt.Errorf("the %s listener takes no login of the kind %s", surface, p.Kind)
	}
	return nil
}

// kindsOf lists the kinds of principal that can log in on a surface.
func kindsOf(directory *identity.Directory, surface input.Surface) []identity.Kind {
	switch {
	case surface == input.Gateway:
		return []identity.Kind{identity.KindKey, identity.KindToken}
	case surface == input.Admin:
		return []identity.Kind{identity.KindAdmin, identity.KindToken}
	case surface == input.Management && directory.ManagementLogin == identity.LoginToken:
		return []identity.Kind{identity.KindToken}
	case surface == input.Management && directory.ManagementLogin == identity.LoginOpen:
		return []identity.Kind{identity.KindOpen}
	}
	return []identity.Kind{identity.KindUser}
}

// callersOf lists everyone who can call on a surface and can be listed: tokens cannot.
func callersOf(directory *identity.Directory, surface input.Surface, now time.Time) []*identity.Principal {
	expired := map[*identity.Principal]bool{}
	for _, key := range directory.Keys {
		if key.ExpiredAt(now) {
			expired[&key.Principal] = true
		}
	}
	kinds, callers := kindsOf(directory, surface), []*identity.Principal{identity.Anonymous}
	for _, p := range append([]*identity.Principal{identity.Open}, directory.Principals()...) {
		if slices.Contains(kinds, p.Kind) && !expired[p] {
			callers = append(callers, p)
		}
	}
	return callers
}

// tenantScope is the scope of a principal's grants on the gateway.
func tenantScope(p *identity.Principal) string {
	if p.Tenant == nil {
		return tenantPrefix
	}
	return tenantPrefix + p.Tenant.Name
}

// groupBy sorts items into groups of the same key, in the order of their first members.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		place, found := places[k]
		if !found {
			place, places[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}

// cohorts groups the callers whom the Rego of no policy tells apart, and who share their tenant.
func cohorts(surface input.Surface, now time.Time, policies ...*Policy) [][]*identity.Principal {
	return groupBy(callersOf(policies[0].Directory, surface, now), func(p *identity.Principal) string {
		key := tenantScope(p) + "\x00" + string(p.Kind)
		for _, policy := range policies {
			key += policy.CallerLikeness(surface, p)
		}
		return key
	})
}

// splitByGrants splits a cohort by the grants on its members' own names in a scope.
func splitByGrants(cohort []*identity.Principal, scope string, policies ...*Policy) (groups [][]*identity.Principal, err error) {
	groups = groupBy(cohort, func(p *identity.Principal) (key string) {
		for _, policy := range policies {
			likeness, fault := policy.Revision.GrantLikeness(p.String(), scope)
			key, err = key+likeness+"\x00", errors.Join(err, fault)
		}
		return key
	})
	return groups, err
}

func namesOf(principals []*identity.Principal) []string {
	names := make([]string, len(principals))
	for i, p := range principals {
		names[i] = p.String()
	}
	slices.Sort(names)
	return slices.Compact(names)
}
