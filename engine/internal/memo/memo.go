// Package memo remembers answers under byte keys. General caches want a key of
// their own type and keep statistics on each read; here a hit takes no lock,
// writes nothing and allocates nothing.
package memo

import (
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
)

const (
	ways = 4
	// Longer keys are not kept, which bounds a table's bytes as well as its entries.
	maxKeyBytes = 512
)

// Table is a cache with a fixed number of entries. A new one may push out any other.
type Table[V any] struct {
	seed maphash.Seed
	sets [][ways]atomic.Pointer[entry[V]]
}

type entry[V any] struct {
	hash  uint64
	key   string
	value V
}

// New returns a table for that many entries.
func New[V any](entries int) *Table[V] {
	return &Table[V]{seed: maphash.MakeSeed(), sets: make([][ways]atomic.Pointer[entry[V]], max(1, entries/ways))}
}

// Get returns the value kept under a key.
func (t *Table[V]) Get(key []byte) (value V, found bool) {
	hash, set := t.locate(key)
	for i := range set {
		if e := set[i].Load(); e != nil && e.hash == hash && e.key == string(key) {
			return e.value, true
		}
	}
	return value, false
}

// Put keeps a value under a copy of the key.
func (t *Table[V]) Put(key []byte, value V) {
	if len(key) > maxKeyBytes {
		return
	}
	hash, set := t.locate(key)
	e := &entry[V]{hash: hash, key: string(key), value: value}
	for i := range set {
		if set[i].CompareAndSwap(nil, e) {
			return
		}
	}
	set[rand.IntN(ways)].Store(e) //nolint:gosec // Which entry goes is no secret.
}

func (t *Table[V]) locate(key []byte) (uint64, *[ways]atomic.Pointer[entry[V]]) {
	hash := maphash.Bytes(t.seed, key)
	return hash, &t.sets[(hash>>32)*uint64(len(t.sets))>>32]
}
