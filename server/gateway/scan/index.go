package scan

import "hash/maphash"

const (
	// searched is how many entries are compared one by one rather than hashed.
	searched = 4
	// kept is the largest index worth clearing for the next body.
	kept = 16 << 10
)

// index finds entries of a list that the caller keeps.
type index struct {
	seed      maphash.Seed
	positions map[uint64]int // by hash; a collision moves on to the next key
}

// find returns the position of the entry that matches the two names. If none
// of the list's size entries does, it returns size, and the caller must append
// that entry.
func (x *index) find(size int, first, second []byte, matches func(position int) bool) int {
	for position := range min(size, searched) {
		if matches(position) {
			return position
		}
	}
	if size < searched {
		return size
	}
	if x.positions == nil {
		x.seed, x.positions = maphash.MakeSeed(), map[uint64]int{}
	}
	for hash := 3*maphash.Bytes(x.seed, first) + maphash.Bytes(x.seed, second); ; hash++ {
		position, taken := x.positions[hash]
		if !taken {
			x.positions[hash] = size
			return size
		}
		if matches(position) {
			return position
		}
	}
}

func (x *index) reset() {
	if len(x.positions) > kept {
		x.positions = nil
	} else if len(x.positions) > 0 {
		clear(x.positions)
	}
}
