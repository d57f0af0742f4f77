package identity

import (
	"crypto/sha256"
	"hash/maphash"
	"math/bits"

	"github.com/mqgate/mqgate/internal/prefetch"
)

// keyIndex finds keys by their hashes, with one cache miss before the key
// itself where a map has three. It is at most a quarter full.
type keyIndex struct {
	seed  maphash.Seed
	slots []keySlot
}

type keySlot struct {
	key *Key
	// place can be read without waiting for the key.
	place Place
}

// Place is a key's [Principal.Ordinal] and its [Tenant.Index], which is 0 if it has no tenant.
type Place struct{ Principal, Tenant int32 }

func newKeyIndex(keys []*Key) keyIndex {
	index := keyIndex{maphash.MakeSeed(), make([]keySlot, 4<<bits.Len(uint(len(keys))))}
	for _, key := range keys {
		search, place := index.seek(key.SHA256), Place{Principal: int32(key.ordinal - 1)}
		if key.Tenant != nil {
			place.Tenant = int32(key.Tenant.index)
		}
		*search.slot() = keySlot{key, place}
	}
	return index
}

func (x *keyIndex) seek(digest [sha256.Size]byte) KeySearch {
	first := maphash.Bytes(x.seed, digest[:]) & uint64(len(x.slots)-1)
	prefetch.Of(&x.slots[first])
	return KeySearch{x.slots, int(first), digest}
}

// KeySearch looks a key up in steps. Each waits for memory that the one before
// has asked for, unless other work is done between them.
type KeySearch struct {
	slots  []keySlot
	first  int
	digest [sha256.Size]byte
}

// Guess returns the place of the key that the search is likely to find.
func (s *KeySearch) Guess() (place Place, found bool) {
	slot := s.slots[s.first]
	prefetch.Of(slot.key)
	return slot.place, slot.key != nil
}

// Key returns the key with the hash, expired or not, or nil.
func (s *KeySearch) Key() *Key { return s.slot().key }

// slot is where the key is, or would go.
func (s *KeySearch) slot() *keySlot {
	for i := s.first; ; i++ {
		if slot := &s.slots[i&(len(s.slots)-1)]; slot.key == nil || slot.key.SHA256 == s.digest {
			return slot
		}
	}
}
