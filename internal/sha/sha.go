// Package sha hashes on a request's path, where sha256.Sum256 would allocate
// in a build that a profile guides.
package sha

import (
	"crypto/sha256"
	"hash"
	"sync"
)

type hasher struct {
	hash.Hash
	scratch [256]byte
}

var hashers = sync.Pool{New: func() any { return &hasher{Hash: sha256.New()} }}

// Sum256 returns the SHA-256 of the parts, joined.
func Sum256(parts ...[]byte) [sha256.Size]byte {
	h := hashers.Get().(*hasher)
	defer hashers.Put(h)
	h.Reset()
	for _, part := range parts {
		// The copy lets the caller keep a credential on its stack.
		for len(part) > 0 {
			n := copy(h.scratch[:], part)
			h.Write(h.scratch[:n])
			part = part[n:]
		}
	}
	return [sha256.Size]byte(h.Sum(h.scratch[:0]))
}
