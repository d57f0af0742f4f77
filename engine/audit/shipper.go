package audit

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"
)

const (
	shipEvery = time.Second
	// fillsSoon is how long a busy segment is waited for, to be shipped as it is
	// compressed for the folder. Shipping its lines before would compress them twice.
	fillsSoon = 10 * time.Second
	// idleCheck is how often a shipper with nothing to ship looks whether the depot was restored.
	idleCheck = 5 * time.Second
)

// Shipper copies a log to a depot. Each byte arrives once, since the depot takes
// a piece only as the successor of its last, and after any failure the shipper
// asks how far it had come.
type Shipper struct {
	log  *Log
	copy shippedLog
	// current is nil while it is not known what the depot holds.
	current *progress
	// caughtUp is a time before which every synced record is shipped, in Unix nanoseconds.
	caughtUp atomic.Int64
	buffers  runBuffers
	// asked is when the depot was last checked against current.
	asked time.Time
}

// progress is what the depot holds.
type progress struct {
	pieces int64
	// segment is the last one there, of which size bytes are, before compression.
	segment segmentID
	size    int64
	// files are the archived files and keys, and the last segment's index.
	files map[string]bool
	// The archive's count of files, the key and the expiry that were last dealt with.
	archived uint64
	key      ed25519.PublicKey
	expired  *expiry
}

// NewShipper fails if the depot holds records of this log that its folder lacks.
// The log must have been opened with [Options.Shipped].
func NewShipper(ctx context.Context, log *Log, depot Depot) (*Shipper, error) {
	name, err := log.dir.christen()
	if err != nil {
		return nil, err
	}
	s := &Shipper{log: log, copy: shippedLog{depot, name}}
	s.caughtUp.Store(time.Now().UnixNano())
	return s, s.findProgress(ctx)
}

// Name is the log's name in the depot.
func (s *Shipper) Name() string { return s.copy.name }

// Lag is the most by which the depot is behind.
func (s *Shipper) Lag() time.Duration { return time.Since(time.Unix(0, s.caughtUp.Load())) }

// Run ships until ctx ends.
func (s *Shipper) Run(ctx context.Context) {
	ticker, logger := time.NewTicker(shipEvery), s.log.options.Logger
	defer ticker.Stop()
	for failing := false; ; {
		err := s.ship(ctx, true)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			logger.Error("the audit log cannot be shipped, and waits on this node", "error", err)
		case err == nil && failing:
			logger.Info("the audit log is shipped again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Flush ships all that is synced, which after [Log.Close] is everything. Run must not be running.
func (s *Shipper) Flush(ctx context.Context) error { return s.ship(ctx, false) }

// ship is one round. A patient one leaves what will soon be cheaper to ship.
func (s *Shipper) ship(ctx context.Context, patient bool) (err error) {
	defer func() {
		if err != nil {
			s.current = nil // The piece may have arrived all the same.
		}
	}()
	if s.current != nil && time.Since(s.asked) > idleCheck {
		pieces, err := s.copy.depot.Register(ctx, s.copy.name)
		if err != nil {
			return err
		}
		if s.asked = time.Now(); pieces != s.current.pieces {
			s.current = nil
		}
	}
	if s.current == nil {
		if err := s.findProgress(ctx); err != nil {
			return err
		}
	}
	// The mark is read first, so that every file which its records name is there by now.
	now, end := time.Now(), s.log.shipping.synced.Load()
	if err := s.shipKeys(ctx, end.key); err != nil {
		return err
	}
	if err := s.shipArchive(ctx); err != nil {
		return err
	}
	if s.current.segment != end.segment {
		if all, err := s.shipClosed(ctx, end, patient); err != nil || !all {
			return err
		}
		if patient && s.worthWaiting(end) {
			s.caughtUp.Store(end.begun.UnixNano())
			return s.removeExpired(ctx)
		}
	}
	if err := s.shipLines(ctx, end.segment, end.size); err != nil {
		return err
	}
	s.caughtUp.Store(now.UnixNano())
	return s.removeExpired(ctx)
}

// worthWaiting reports whether the newest segment fills soon, or is too young to tell.
func (s *Shipper) worthWaiting(end *mark) bool {
	if s.current.segment.number == 0 {
		return false // The fleet should know of a new log at once.
	}
	age := time.Since(end.begun)
	return age < shipEvery || age < fillsSoon && float64(end.size)/age.Seconds() >= float64(s.log.options.SegmentBytes)/fillsSoon.Seconds()
}

// shipClosed ships the segments before the newest, and reports whether it has done all of them.
func (s *Shipper) shipClosed(ctx context.Context, end *mark, patient bool) (bool, error) {
	if s.current.segment.number >= end.segment.number {
		return false, s.diverged(s.current.segment)
	}
	segments, _, err := s.log.dir.segments()
	if err != nil {
		return false, err
	}
	state := &s.log.shipping
	for _, id := range segments {
		if id.number <= state.shipped.Load() || id.number >= end.segment.number {
			continue
		}
		if patient && id.number > state.packed.Load() {
			return false, nil
		}
		if err := s.shipWhole(ctx, id); err != nil {
			return false, fmt.Errorf("segment %s: %w", id, err)
		}
		state.shipped.Store(id.number)
	}
	return true, nil
}

func (s *Shipper) shipWhole(ctx context.Context, id segmentID) error {
	if sent, err := s.shipPacked(ctx, id); err != nil {
		return err
	} else if !sent {
		if err := s.shipLines(ctx, id, math.MaxInt64); err != nil {
			return err
		}
	}
	index, content := readIndex(s.log.dir, id)
	if index == nil {
		return nil // Readers do without.
	}
	if latest, err := time.Parse(timeLayout, index.Latest); err == nil {
		s.caughtUp.Store(latest.UnixNano())
	}
	if s.current.files[indexName(id)] {
		return nil
	}
	return s.append(ctx, indexName(id), content)
}

func (s *Shipper) append(ctx context.Context, name string, content []byte) error {
	s.current.pieces++
	s.asked = time.Now()
	return s.copy.depot.Append(ctx, s.copy.name, s.current.pieces, name, content)
}

// removeExpired follows retention, once the depot has the record of it.
func (s *Shipper) removeExpired(ctx context.Context) error {
	p, expired := s.current, s.log.shipping.expired.Load()
	if expired == p.expired || p.segment.number < expired.noted.segment.number || p.segment == expired.noted.segment && p.size < expired.noted.size {
		return nil
	}
	segments, _, err := s.copy.segments()
	for _, id := range slices.DeleteFunc(segments, func(id segmentID) bool { return id.number > expired.through.number }) {
		for _, name := range []string{indexName(id), segmentName(id)} {
			if err := s.copy.depot.Remove(ctx, s.copy.name, name); err != nil {
				return err
			}
		}
	}
	p.expired = expired
	return err
}

// errDiverged is what comes of restoring an old copy of a log's folder, or of running two copies.
var errDiverged = errors.New("the folder is an old copy, a copy of another node's, or was changed")

func (s *Shipper) diverged(id segmentID) error {
	return fmt.Errorf("the fleet's log %s has records in segment %s that %s does not: %w. Move it away, and the node starts a new log",
		s.copy.name, id, s.log.dir, errDiverged)
}
