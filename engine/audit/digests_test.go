package audit

import (
	"slices"
	"testing"
)

func TestAReaderKeepsNoSetsOfNamesAndStillFindsThem(t *testing.T) {
	var versions []string
	names := [][]string{{"a"}, {"a", "b"}}
	reader := NewReader(inRuns(t, 2, func(log *Log, run int) {
		version, err := log.ArchiveNames(names[run])
		check(t, err)
		versions = append(versions, version)
	}))
	history, err := reader.History(t.Context())
	check(t, err)
	for i, version := range versions {
		if got, err := history.Names(version); !slices.Equal(got, names[i]) {
			t.Errorf("got %q, %v; want %q", got, err, names[i])
		}
	}
	for _, kept := range reader.digests.entries {
		if len(kept.Archived)+len(history.files) > 0 {
			t.Errorf("kept %v and %v", kept.Archived, history.files)
		}
	}
}

func TestCachedDigestsAreBounded(t *testing.T) {
	var cache digestCache
	busy := &digest{Causes: make([]Cause, maxCauses)}
	for number := range uint32(5000) {
		cache.put(segmentID{number: number}, busy)
	}
	if held := len(cache.entries) * busy.weight(); held != cache.bytes || held > maxCachedDigestBytes || held < maxCachedDigestBytes/2 {
		t.Errorf("%d bytes are held, and %d counted", held, cache.bytes)
	}
}
