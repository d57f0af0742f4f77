package grants

import (
	"fmt"
	"iter"
	"strings"

	"github.com/mqgate/mqgate/engine/internal/nameset"
)

// Distinctions returns the names that an allow line matches, and those that a
// deny line does. Casbin answers alike for two names that neither tells apart.
func (h *Holding) Distinctions(action, kind string, names *nameset.Names) (allow, deny nameset.Set) {
	allow, deny = names.None(), names.None()
	for _, line := range h.lines {
		if !line.covers(action) {
			continue
		}
		if line.denies() {
			deny.AddAll(line.matches(kind, names))
		} else {
			allow.AddAll(line.matches(kind, names))
		}
	}
	for _, b := range h.large {
		sets, _ := names.Remember(b, action+" "+kind, func() ([]nameset.Set, error) { return b.matches(action, kind, names), nil })
		allow.AddAll(sets[0])
		deny.AddAll(sets[1])
	}
	return allow, deny
}

func (l *Line) matches(kind string, names *nameset.Names) nameset.Set {
	sets, _ := names.Remember(kind, l.object(), func() ([]nameset.Set, error) {
		if pattern, ofKind := strings.CutPrefix(l.object(), kind+":"); ofKind {
			prefix, _ := ends(pattern)
			return []nameset.Set{names.Where(prefix, func(name string) bool { return wildcard(name, pattern) })}, nil
		}
		if !strings.HasPrefix(kind+":", l.prefix) {
			return []nameset.Set{names.None()}, nil
		}
		return []nameset.Set{names.Where("", func(name string) bool { return wildcard(kind+":"+name, l.object()) })}, nil
	})
	return sets[0]
}

func (b *bucket) matches(action, kind string, names *nameset.Names) []nameset.Set {
	allow, deny := names.None(), names.None()
	var candidates []*Line
	for i, name := range names.List {
		object := kind + ":" + name
		candidates = b.appendCandidates(candidates[:0], object, action)
		for _, line := range candidates {
			switch {
			case !wildcard(object, line.object()):
			case line.denies():
				deny.Add(i)
			default:
				allow.Add(i)
			}
		}
	}
	return []nameset.Set{allow, deny}
}

// Likeness is the same for two callers whose own names bring them the same lines in a scope.
func (g *Grants) Likeness(own, scope string) (string, error) {
	if g.bySubject[own] == nil && !g.linked[own] {
		return "", nil
	}
	var held Holding
	if err := g.Hold(&held, []string{Self}, own, scope); err != nil || len(held.lines)+len(held.large) == 0 {
		return "", err
	}
	return fmt.Sprintf("%q", held.subjects), nil
}

// Targets yields the scope and the object of each `p` line.
func (g *Grants) Targets() iter.Seq2[string, string] {
	return func(yield func(scope, object string) bool) {
		for _, own := range g.bySubject {
			for scope, b := range own.byScope {
				for _, line := range b.lines {
					if !yield(scope, line.object()) {
						return
					}
				}
			}
		}
	}
}

// Fits reports whether a scope or an object fits a line's pattern for it.
func Fits(text, pattern string) bool { return wildcard(text, pattern) }

// Example returns a name that fits a line's scope or object after a prefix such
// as "queue:". It keeps the pattern's stars, which a star matches.
func Example(pattern, prefix string) (name string, exists bool) {
	if name, found := strings.CutPrefix(pattern, prefix); found {
		return name, name != ""
	}
	if star := strings.IndexByte(pattern, '*'); star >= 0 {
		name = pattern[star:]
		if _, rest, found := strings.Cut(name, ":"); found && wildcard(prefix+rest, pattern) {
			name = rest
		}
	}
	return name, name != "" && wildcard(prefix+name, pattern)
}
