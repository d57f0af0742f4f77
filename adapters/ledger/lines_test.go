package ledger

import (
	"slices"
	"testing"

	"github.com/mqgate/mqgate/domain/usage"
)

func FuzzJournalRoundTrip(f *testing.F) {
	f.Add("a 60 produce 1 2 3 4\nb 120 gated 0 0 0 9\n")
	f.Add("a 60 produce 1 2 3 -4\n")
	f.Fuzz(func(t *testing.T, lines string) {
		var (
			first, second []usage.Row
			written       []byte
		)
		_ = eachJournalLine(lines, func(row usage.Row) { first, written = append(first, row), appendJournalLine(written, row) })
		err := eachJournalLine(string(written), func(row usage.Row) { second = append(second, row) })
		if err != nil || !slices.Equal(first, second) {
			t.Fatalf("%v was written as %q, and read as %v: %v", first, written, second, err)
		}
	})
}
