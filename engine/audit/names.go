package audit

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"slices"
)

const (
	// maxDifferences bounds the files that a reader needs for one set.
	maxDifferences = 100
	// maxBases is how many unrelated sets (queues, exchanges…) can each follow their own history.
	maxBases = 8
)

// nameSet is an archived set that a later one can be a difference from.
type nameSet struct {
	names []string
	hash  string // of its file
	depth int
}

// difference is the file of a set of names.
type difference struct {
	Format int `json:"format"`
	// Base is the hash of the earlier set's file, or empty for the empty set.
	Base    string   `json:"base,omitempty"`
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
}

// ArchiveNames stores a set of names as its difference from a recent one, and
// returns its version, which depends only on the names.
func (l *Log) ArchiveNames(names []string) (version string, err error) {
	names = slices.Clone(names)
	slices.Sort(names)
	names = slices.Compact(names)
	version = namesVersion(names)

	a := &l.archive
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.noted[archiveKey{archiveNames, version}] {
		return version, nil
	}
	set, file := &nameSet{names: names}, difference{Format: format, Added: names}
	nearest, distance := -1, len(names)
	for i, base := range a.bases {
		added, removed := without(names, base.names), without(base.names, names)
		if len(added)+len(removed) >= distance {
			continue
		}
		nearest, distance = i, len(added)+len(removed)
		if set.depth, file = base.depth+1, (difference{format, base.hash, added, removed}); set.depth > maxDifferences {
			set.depth, file = 0, difference{Format: format, Added: names}
		}
	}
	file.Added, file.Removed = mapStrings(file.Added, markBytes), mapStrings(file.Removed, markBytes)
	content, err := json.Marshal(file)
	if err != nil {
		return "", err
	}
	if set.hash, err = l.store(archiveNames, version, content); err != nil {
		return "", err
	}
	if nearest >= 0 || len(a.bases) == maxBases {
		a.bases = slices.Delete(a.bases, max(nearest, 0), max(nearest, 0)+1)
	}
	a.bases = append(a.bases, set)
	return version, nil
}

func namesVersion(names []string) string {
	digest := sha256.New()
	var b []byte
	for _, name := range names {
		b = append(binary.AppendUvarint(b[:0], uint64(len(name))), name...)
		digest.Write(b)
	}
	return hex.EncodeToString(digest.Sum(nil)[:12])
}

// without returns the names of a that b lacks. Both are sorted.
func without(a, b []string) []string {
	var rest []string
	for _, name := range a {
		for len(b) > 0 && b[0] < name {
			b = b[1:]
		}
		if len(b) == 0 || b[0] != name {
			rest = append(rest, name)
		}
	}
	return rest
}
