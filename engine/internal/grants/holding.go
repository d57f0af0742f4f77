package grants

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/internal/prefetch"
)

// Holding is the lines that bear on one caller in one scope.
type Holding struct {
	grants *Grants
	// lines are those of small buckets. They start out in few.
	lines []*Line
	large []*bucket
	few   [3]*Line
	scope string
	// subjects are those that have lines, as Casbin's `in` takes them.
	subjects []any
}

func (h *Holding) add(b *bucket) {
	if len(b.lines) > smallBucket {
		h.large = append(h.large, b)
	} else {
		h.lines = append(h.lines, b.lines...)
	}
}

// Prefetch says that the holding will soon decide.
func (h *Holding) Prefetch() {
	for _, line := range h.lines[:min(len(h.lines), len(h.few))] {
		prefetch.Within(line, 0, unsafe.Offsetof(line.rule))
	}
}

// Scratch is the space that one goroutine reuses from one decision to the next.
type Scratch struct {
	object     []byte
	key        memo.Key
	candidates []*Line
}

// Answer is Casbin's decision.
type Answer struct {
	Allow bool
	// Line is the number of the deciding line, or 0 if none matched.
	Line int
}

// Decide asks Casbin about an action on the object kind:name.
func (h *Holding) Decide(action, kind, name string, scratch *Scratch) (Answer, error) {
	scratch.object = append(append(append(scratch.object[:0], kind...), ':'), name...)
	object := unsafe.String(unsafe.SliceData(scratch.object), len(scratch.object)) //nolint:gosec // Not kept past this call.

	candidates := appendCandidates(scratch.candidates[:0], h.lines, object, action)
	for _, b := range h.large {
		candidates = b.appendCandidates(candidates, object, action)
	}
	if scratch.candidates = candidates; len(candidates) == 0 {
		return Answer{}, nil
	}
	// Casbin names the first line that decides, so it gets them in the file's order.
	slices.SortFunc(candidates, func(a, b *Line) int { return a.Number - b.Number })

	scratch.key = answerKey(scratch.key[:0], candidates, object, action)
	found, remembered := h.grants.answers.Get(scratch.key)
	if !remembered {
		var err error
		if found, err = h.enforce(candidates, strings.Clone(object), action); err != nil {
			return Answer{}, err
		}
		h.grants.answers.Put(scratch.key, found)
	}
	if found.candidate < 0 {
		return Answer{Allow: found.allow}, nil
	}
	return Answer{Allow: found.allow, Line: candidates[found.candidate].Number}, nil
}

// answerKey covers what Casbin's answer can still depend on. Every candidate is
// for this caller and scope, and starts and ends as the object does, so the
// name counts only where a pattern asks for more than that.
func answerKey(key memo.Key, candidates []*Line, object, action string) memo.Key {
	key = key.Text(action).Number(len(candidates))
	needsName := false
	for _, line := range candidates {
		key = key.Number(int(line.shape))
		needsName = needsName || !line.onlyEnds || len(object) < len(line.prefix)+len(line.suffix)
	}
	if needsName {
		key = key.Text(object)
	}
	return key
}

// unlikeAnyPattern is a name that only a star can match, since no line has a
// control character. A line that matches it matches every name.
const unlikeAnyPattern = "\x00"

// DecideEvery allows only if every name of the kind is allowed. It asks Casbin
// about an example of each deny line, and about a name that no line foresees.
func (h *Holding) DecideEvery(action, kind string, scratch *Scratch) (Answer, error) {
	lists := [][]*Line{h.lines}
	for _, b := range h.large {
		lists = append(lists, b.lines)
	}
	prefix := kind + ":"
	for _, lines := range lists {
		for _, line := range lines {
			if !line.denies() || !line.covers(action) {
				continue
			}
			if object, exists := example(line.object(), prefix); exists {
				if answer, err := h.Decide(action, kind, object[len(prefix):], scratch); !answer.Allow {
					return answer, err
				}
			}
		}
	}
	return h.Decide(action, kind, unlikeAnyPattern, scratch)
}
