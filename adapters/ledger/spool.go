package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/usage"
)

const (
	// spoolFolder, under data_dir, has a database of which only the journal is used.
	spoolFolder = "unsent-usage"
	// directTimeout is how long a batch is only in memory while the fleet's database hangs.
	directTimeout = 2 * time.Second
	sendTimeout   = 20 * time.Second
	sendPeriod    = 250 * time.Millisecond
	// mergedBatches go into one on the disk, which so grows by the minute and not by the batch.
	mergedBatches = 60
)

// Spool stores a node's usage in the fleet's database, and on the node's disk while that fails.
type Spool struct {
	fleet *Usage
	dir   string
	log   *slog.Logger

	mu      sync.Mutex // never held while the fleet's database is asked
	local   *sql.DB    // nil until it is needed
	waiting bool       // local has batches
	// open is the batch that later ones are added to. It has never been sent.
	open struct {
		id      string
		rows    []usage.Row
		batches int
	}
}

// OpenSpool first sends what an earlier run has left under dataDir.
func OpenSpool(ctx context.Context, fleet *Usage, dataDir string, log *slog.Logger) (s *Spool, err error) {
	s = &Spool{fleet: fleet, dir: filepath.Join(dataDir, spoolFolder), log: log}
	if _, err := os.Stat(s.dir); errors.Is(err, os.ErrNotExist) {
		return s, nil
	}
	if s.local, err = database.Open(ctx, s.dir); err != nil {
		return nil, err
	}
	s.waiting = true
	if err := s.send(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("sending the usage in %s: %w", s.dir, err), s.local.Close())
	}
	return s, nil
}

// Append is [Usage.Append], for one caller at a time. It fails only if the disk does too.
func (s *Spool) Append(ctx context.Context, batch string, rows []usage.Row) error {
	if s.isWaiting() {
		return s.keep(ctx, batch, rows, true)
	}
	direct, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	cause := s.fleet.Append(direct, batch, rows)
	if cause == nil {
		return nil
	}
	// It may have arrived all the same, so it stays as it is, under its id.
	if err := s.keep(ctx, batch, rows, false); err != nil {
		return errors.Join(cause, err)
	}
	s.log.Error("usage cannot be stored, and waits on this node's disk", "error", cause)
	return nil
}

func (s *Spool) isWaiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting
}

func (s *Spool) keep(ctx context.Context, batch string, rows []usage.Row, merge bool) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.local == nil {
		if s.local, err = database.Open(ctx, s.dir); err != nil {
			return err
		}
	}
	next, merged := s.open, sums{}
	if !merge || next.id == "" || next.batches == mergedBatches {
		next.id, next.rows, next.batches = batch, nil, 0
	}
	for _, row := range append(next.rows, rows...) {
		merged.add(row)
	}
	next.rows, next.batches = merged.rows(), next.batches+1
	const put = `INSERT INTO usage_journal (batch, lines) VALUES ($1, $2) ON CONFLICT (batch) DO UPDATE SET lines = excluded.lines`
	if _, err := s.local.ExecContext(ctx, put, next.id, journalLines(next.rows)); err != nil {
		return fmt.Errorf("keeping usage in %s: %w", s.dir, err)
	}
	if s.waiting = true; merge {
		s.open = next
	}
	return nil
}

// oldest returns "" if no batch waits. Nothing is added to the one that it returns.
func (s *Spool) oldest(ctx context.Context) (batch, lines string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.waiting {
		return "", "", nil
	}
	err = s.local.QueryRowContext(ctx, `SELECT batch, lines FROM usage_journal ORDER BY rowid LIMIT 1`).Scan(&batch, &lines)
	if errors.Is(err, sql.ErrNoRows) {
		s.waiting, err = false, nil
	}
	if batch == s.open.id {
		s.open.id, s.open.rows = "", nil
	}
	return batch, lines, err
}

func (s *Spool) send(ctx context.Context) error {
	for {
		batch, lines, err := s.oldest(ctx)
		if err != nil || batch == "" {
			return err
		}
		attempt, cancel := context.WithTimeout(ctx, sendTimeout)
		err = s.fleet.appendLines(attempt, batch, lines)
		if cancel(); err != nil {
			return err
		}
		if _, err := s.local.ExecContext(ctx, `DELETE FROM usage_journal WHERE batch = $1`, batch); err != nil {
			return err
		}
	}
}

// KeepSending empties the disk whenever it can, until ctx ends.
func (s *Spool) KeepSending(ctx context.Context) {
	for {
		_ = s.send(ctx) // Append has logged that usage waits.
		select {
		case <-ctx.Done():
			return
		case <-time.After(sendPeriod):
		}
	}
}

// Close tries a little longer to send what waits. Nothing else may be running.
func (s *Spool) Close() error {
	if s.local == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	err := s.send(ctx)
	// The pool may still hold connections from before an outage.
	for ; err != nil && ctx.Err() == nil; err = s.send(ctx) {
		time.Sleep(sendPeriod / 5)
	}
	if err != nil {
		s.log.Error("some usage is only on this node: keep its data_dir, and the next start stores it", "error", err)
	}
	return s.local.Close()
}
