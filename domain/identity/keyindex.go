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
	slots []*Key
}

func newKeyIndex(keys []*Key) keyIndex {
	index := keyIndex{maphash.MakeSeed(), make([]*Key, 4<<bits.Len(uint(len(keys))))}
	for _, key := range keys {
		*index.slot(&key.SHA256) = key
	}
	return index
}

// slot is where the key with that hash is, or would go.
func (x *keyIndex) slot(digest *[sha256.Size]byte) **Key {
	mask := uint64(len(x.slots) - 1)
	for i := maphash.Bytes(x.seed, digest[:]); ; i++ {
		slot := &x.slots[i&mask]
		if *slot == nil {
			return slot
		}
		if prefetch.Of(*slot); (*slot).SHA256 == *digest {
			return slot
		}
	}
}
