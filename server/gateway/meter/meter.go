// Package meter counts each tenant's traffic by minute and class, and hands it
// to a store in batches.
package meter

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mqgate/mqgate/domain/usage"
)

const (
	// flushPeriod leaves a slow write two seconds before a crash could lose more than five.
	flushPeriod  = 3 * time.Second
	flushTimeout = 20 * time.Second
)

// Store keeps usage.
type Store interface {
	// Append adds rows to the usage of their minutes. Repeating a batch under
	// the same id adds nothing.
	Append(ctx context.Context, batch string, rows []usage.Row) error
}

// Tally is the traffic of one tenant since the last flush.
type Tally struct {
	mu      sync.Mutex
	minute  int64
	counts  [usage.Classes]usage.Counts
	earlier []usage.Row
	tenant  string
}

// Add counts traffic in the minute of at.
func (t *Tally) Add(at time.Time, class usage.Class, counts usage.Counts) {
	minute := usage.Minute.Start(at.Unix())
	t.mu.Lock()
	if minute > t.minute {
		t.earlier, t.minute = t.take(t.earlier), minute
	}
	if minute == t.minute {
		t.counts[class].Add(counts)
	} else {
		t.addLate(usage.Row{Tenant: t.tenant, Start: minute, Class: class, Counts: counts})
	}
	t.mu.Unlock()
}

// addLate counts a request that began in a minute that is over, as long polls do.
func (t *Tally) addLate(row usage.Row) {
	for i := len(t.earlier) - 1; i >= 0; i-- {
		if same := &t.earlier[i]; same.Start == row.Start && same.Class == row.Class {
			same.Add(row.Counts)
			return
		}
	}
	t.earlier = append(t.earlier, row)
}

// take moves the current minute's counts to rows.
func (t *Tally) take(rows []usage.Row) []usage.Row {
	for class := range usage.Class(usage.Classes) {
		if counts := &t.counts[class]; *counts != (usage.Counts{}) {
			rows = append(rows, usage.Row{Tenant: t.tenant, Start: t.minute, Class: class, Counts: *counts})
			*counts = usage.Counts{}
		}
	}
	return rows
}

func (t *Tally) drain(rows []usage.Row) []usage.Row {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows = t.take(append(rows, t.earlier...))
	t.earlier = nil
	return rows
}

// Meter flushes tallies to a store every few seconds. While the store fails,
// the counts stay in memory.
type Meter struct {
	store   Store
	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	tallies []*Tally

	// The batch that the store has not confirmed. Only one goroutine flushes at a time.
	batch string
	ids   usage.BatchIDs
	rows  []usage.Row
}

// Start returns a running meter. Close it.
func Start(store Store, log *slog.Logger) *Meter { return StartEvery(flushPeriod, store, log) }

// StartEvery is [Start] with another time between flushes.
func StartEvery(period time.Duration, store Store, log *slog.Logger) *Meter {
	ctx, stop := context.WithCancel(context.Background())
	m := &Meter{store: store, stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(m.stopped)
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		complaints := rate.Sometimes{Interval: time.Minute}
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if err := m.flush(); err != nil {
				complaints.Do(func() { log.Error("usage cannot be stored, and is kept in memory", "error", err) })
			}
		}
	}()
	return m
}

// Enrol makes a zero tally that of the tenant with this UUID.
func (m *Meter) Enrol(tally *Tally, tenant string) {
	tally.tenant = tenant
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tallies = append(m.tallies, tally)
}

// Close stores what has been counted so far, and stops.
func (m *Meter) Close() error {
	m.stop()
	<-m.stopped
	return m.flush()
}

func (m *Meter) flush() error {
	if err := m.deliver(); err != nil {
		return err
	}
	m.mu.Lock()
	tallies := m.tallies
	m.mu.Unlock()
	for _, tally := range tallies {
		m.rows = tally.drain(m.rows)
	}
	m.batch = m.ids.Next()
	return m.deliver()
}

func (m *Meter) deliver() error {
	if len(m.rows) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := m.store.Append(ctx, m.batch, m.rows); err != nil {
		return err
	}
	m.rows = m.rows[:0]
	return nil
}
