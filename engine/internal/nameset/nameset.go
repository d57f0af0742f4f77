// Package nameset holds sets of object names as bits, so that thousands of
// names can be sorted into those that a policy treats alike.
package nameset

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

// Set is some of the names of one [Names], by their index.
type Set []uint64

// Add puts an index into the set.
func (s Set) Add(index int) { s[index/64] |= 1 << (index % 64) }

// Has reports whether an index is in the set.
func (s Set) Has(index int) bool { return s[index/64]&(1<<(index%64)) != 0 }

// AddAll puts the members of another set into the set.
func (s Set) AddAll(other Set) {
	for i, word := range other {
		s[i] |= word
	}
}

// Len counts the members.
func (s Set) Len() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

// All yields the members in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// First returns the least member, or -1.
func (s Set) First() int {
	for i, word := range s {
		if word != 0 {
			return i*64 + bits.TrailingZeros64(word)
		}
	}
	return -1
}

// Nth returns the member that has n others before it.
func (s Set) Nth(n int) int {
	for i, word := range s {
		if count := bits.OnesCount64(word); n >= count {
			n -= count
			continue
		}
		for range n {
			word &= word - 1
		}
		return i*64 + bits.TrailingZeros64(word)
	}
	return -1
}

// Pack returns the set in a form that can be compared.
func (s Set) Pack() string {
	packed := make([]byte, 0, 8*len(s))
	for _, word := range s {
		packed = binary.LittleEndian.AppendUint64(packed, word)
	}
	return string(packed)
}

// Unpack is the reverse of [Set.Pack].
func Unpack(packed string) Set {
	set := make(Set, len(packed)/8)
	for i := range set {
		set[i] = binary.LittleEndian.Uint64([]byte(packed[8*i : 8*i+8]))
	}
	return set
}

// Refine splits each part into what is inside and outside each of the sets. It
// changes no set, but reuses the slice of parts.
func Refine(parts []Set, by ...Set) []Set {
	for _, set := range by {
		for i, part := range parts {
			if cuts(set, part) {
				inside, outside := make(Set, len(part)), make(Set, len(part))
				for j, word := range part {
					inside[j], outside[j] = word&set[j], word&^set[j]
				}
				parts[i] = inside
				parts = append(parts, outside)
			}
		}
	}
	return parts
}

func cuts(set, part Set) bool {
	var inside, outside uint64
	for i, word := range part {
		inside, outside = inside|word&set[i], outside|word&^set[i]
	}
	return inside != 0 && outside != 0
}

// Names is a sorted list of names with what has been worked out about it. It
// serves one goroutine.
type Names struct {
	List []string

	every      Set
	remembered map[memoKey][]Set
	words      int
}

type memoKey struct {
	owner any
	key   string
}

const maxRememberedWords = 8 << 20

// New takes over a list.
func New(list []string) *Names {
	slices.Sort(list)
	n := &Names{List: slices.Compact(list), remembered: map[memoKey][]Set{}}
	n.every = n.Where("", func(string) bool { return true })
	return n
}

// Every returns the set of all the names, which the caller must not change.
func (n *Names) Every() Set { return n.every }

// None returns a new, empty set.
func (n *Names) None() Set { return make(Set, (len(n.List)+63)/64) }

// Where returns the names that start with prefix and pass a test.
func (n *Names) Where(prefix string, test func(name string) bool) Set {
	set := n.None()
	for i := sort.SearchStrings(n.List, prefix); i < len(n.List) && strings.HasPrefix(n.List[i], prefix); i++ {
		if test(n.List[i]) {
			set.Add(i)
		}
	}
	return set
}

// Group returns a set for each label that the names get.
func (n *Names) Group(label func(name string) (string, error)) ([]Set, error) {
	var sets []Set
	places := map[string]int{}
	for i, name := range n.List {
		text, err := label(name)
		if err != nil {
			return nil, err
		}
		place, found := places[text]
		if !found {
			place, places[text] = len(sets), len(sets)
			sets = append(sets, n.None())
		}
		sets[place].Add(i)
	}
	return sets, nil
}

// Remember returns the sets kept under an owner and a key, or else computes them.
func (n *Names) Remember(owner any, key string, compute func() ([]Set, error)) ([]Set, error) {
	if sets, found := n.remembered[memoKey{owner, key}]; found {
		return sets, nil
	}
	sets, err := compute()
	if err != nil {
		return nil, err
	}
	if n.words += len(key)/8 + len(sets)*(len(n.List)/64+8); n.words > maxRememberedWords {
		clear(n.remembered)
		n.words = 0
	}
	n.remembered[memoKey{owner, key}] = sets
	return sets, nil
}
