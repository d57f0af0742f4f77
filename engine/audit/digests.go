package audit

import (
	"slices"
	"sync"
)

// maxCachedDigestBytes holds the index of 800 segments at worst, and of 25,000 quiet ones.
const maxCachedDigestBytes = 32 << 20

// digestCache keeps the digests of closed segments, without the sets of names:
// a broker's queues may change every second, and few readers want those.
type digestCache struct {
	mu      sync.Mutex
	entries map[segmentID]*digest
	bytes   int
}

// indexed returns a closed segment's digest, or nil.
func (r *Reader) indexed(id segmentID) *digest {
	d := r.digests.get(id)
	if d == nil {
		if d, _ = readIndex(r.dir, id); d != nil {
			d.Archived = slices.Clone(slices.DeleteFunc(d.Archived, isNames))
			r.digests.put(id, d)
		}
	}
	return d
}

func isNames(file Archived) bool { return file.Kind == archiveNames }

func (c *digestCache) get(id segmentID) *digest {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[id]
}

// put makes room at random, which keeps some hits for a reader that goes through all segments in turn.
func (c *digestCache) put(id segmentID, d *digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[segmentID]*digest{}
	} else if c.entries[id] != nil {
		return
	}
	c.bytes += d.weight()
	for other, old := range c.entries {
		if c.bytes <= maxCachedDigestBytes {
			break
		}
		c.bytes -= old.weight()
		delete(c.entries, other)
	}
	c.entries[id] = d
}

// weight is roughly the digest's bytes in memory.
func (d *digest) weight() int {
	return 1024 + 48*len(d.Minutes) + 160*(len(d.Causes)+len(d.Live)+len(d.Archived))
}
