package meter

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/domain/usage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// store can fail before or after it has taken a batch.
type store struct {
	mu                    sync.Mutex
	batches               map[string][]usage.Row
	failBefore, failAfter bool
}

func (s *store) Append(_ context.Context, batch string, rows []usage.Row) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, seen := s.batches[batch]; !seen && !s.failBefore {
		s.batches[batch] = slices.Clone(rows)
	}
	if s.failBefore || s.failAfter {
		return errors.New("down")
	}
	return nil
}

// requests sums by row, without its counts.
func (s *store) requests() map[usage.Row]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	sums := map[usage.Row]int64{}
	for _, rows := range s.batches {
		for _, row := range rows {
			sums[usage.Row{Tenant: row.Tenant, Start: row.Start, Class: row.Class}] += row.Requests
		}
	}
	return sums
}

func TestNothingIsLostOrDoubledWhateverTheStoreDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{batches: map[string][]usage.Row{}}
		m, tallies := &Meter{store: s}, [2]Tally{}
		m.Enrol(&tallies[0], "a")
		m.Enrol(&tallies[1], "b")
		want := map[usage.Row]int64{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				tally := &tallies[rapid.IntRange(0, 1).Draw(t, "tenant")]
				second, class := rapid.Int64Range(60, 300).Draw(t, "second"), usage.Class(rapid.Uint8Max(usage.Classes-1).Draw(t, "class"))
				tally.Add(time.Unix(second, 0), class, usage.Counts{Requests: 1})
				want[usage.Row{Tenant: tally.tenant, Start: second / 60 * 60, Class: class}]++
			},
			"flush": func(t *rapid.T) {
				s.failBefore, s.failAfter = rapid.Bool().Draw(t, "fail before"), rapid.Bool().Draw(t, "fail after")
				_ = m.flush()
			},
		})
		s.failBefore, s.failAfter = false, false
		if err := m.flush(); err != nil || !maps.Equal(want, s.requests()) {
			t.Fatalf("stored %v, want %v: %v", s.requests(), want, err)
		}
	})
}

func TestFlushesByItselfAndOnClose(t *testing.T) {
	s := &store{batches: map[string][]usage.Row{}}
	m, tally, row := Start(s, slog.New(slog.DiscardHandler)), new(Tally), usage.Row{Tenant: "a", Start: 60}
	m.Enrol(tally, "a")
	add := func() { tally.Add(time.Unix(61, 0), usage.Produce, usage.Counts{Requests: 1}) }
	add()
	for deadline := time.Now().Add(30 * time.Second); s.requests()[row] == 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("nothing was flushed")
		}
	}
	add()
	if err := m.Close(); err != nil || s.requests()[row] != 2 {
		t.Errorf("stored %v: %v", s.requests(), err)
	}
}
