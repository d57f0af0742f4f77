package management

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/domain/topology"
)

// From snapshot to snapshot, a list encodes exactly the rows that changed, and
// keeps its catalog exactly when the names stay.
func TestListDoesOnlyTheWorkThatAChangeNeeds(t *testing.T) {
	queue := rapid.Custom(func(t *rapid.T) *topology.Queue {
		return &topology.Queue{
			Vhost: rapid.SampledFrom([]string{"/", "v"}).Draw(t, "vhost"),
			Name:  rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name"),
			Ready: topology.Counted(rapid.Int64Range(0, 1).Draw(t, "ready")),
		}
	})
	queues := rapid.SliceOfDistinct(queue, func(q *topology.Queue) [2]string { return [2]string{q.Vhost, q.Name} })
	rapid.Check(t, func(t *rapid.T) {
		list, encodings := newLists(false).queues, 0
		list.encode = func(q *topology.Queue) []byte { encodings++; return encodeQueue(q) }
		before := topology.NewSnapshot(topology.Cluster{}, topology.Objects{Queues: queues.Draw(t, "first")})
		after := before.With(topology.Objects{Queues: queues.Draw(t, "added")}, topology.Objects{Queues: queues.Draw(t, "removed")})
		old := list.at(before.Queues)
		encodings = 0
		next := list.at(after.Queues)

		changed, sameNames := 0, len(before.Queues) == len(after.Queues)
		for i, q := range after.Queues {
			if !bytes.Equal(next.encoded[i], encodeQueue(q)) {
				t.Fatalf("row %d is %s, want %s", i, next.encoded[i], encodeQueue(q))
			}
			was := before.Queue(q.Vhost, q.Name)
			if sameNames = sameNames && was != nil; was == nil || *was != *q {
				changed++
			}
		}
		if kept := next.catalog == old.catalog; encodings != changed || kept != sameNames {
			t.Fatalf("encoded %d rows for %d changes; kept the catalog: %t, want %t", encodings, changed, kept, sameNames)
		}
	})
}
