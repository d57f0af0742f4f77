package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/mqgate/mqgate/internal/yield"
)

// SyncMode says when records are forced to disk.
type SyncMode string

// The modes. Either way a record reaches the operating system before Append returns.
const (
	// SyncSecond syncs within a second. It is the default.
	SyncSecond SyncMode = "second"
	// SyncAlways syncs before Append returns.
	SyncAlways SyncMode = "always"
)

// DefaultSegmentBytes is the size at which a segment is closed.
const DefaultSegmentBytes = 64 << 20

// ErrClosed is returned for a record that comes after [Log.Close].
var ErrClosed = errors.New("the audit log is closed")

// Options configure a log. Only Dir is required.
type Options struct {
	Dir  string
	Sync SyncMode
	// SigningKey is the file of an Ed25519 key, by default in Dir. A new log
	// makes it if it is missing.
	SigningKey string
	// Retention is how long closed segments are kept. Zero is for ever.
	Retention    time.Duration
	SegmentBytes int64
	// Shipped keeps retention from deleting what a [Shipper] has not sent yet.
	Shipped bool
	Logger  *slog.Logger
}

// Log writes one node's audit log. It is safe for concurrent use.
type Log struct {
	options Options
	dir     folder
	lock    *flock.Flock

	joining sync.Mutex // guards open and clock; may be taken under writing
	open    *batch
	clock   clock
	batches sync.Pool
	habit   yield.Habit // belongs to the open batch's leader

	writing     sync.Mutex // guards live and unavailable
	live        *segment
	unavailable error // why live is nil

	floods   floods
	archive  archive
	keeper   keeper
	shipping shipping

	segmentFull, segmentClosed chan struct{}
	checkpointWanted           chan chan error
	stop                       context.CancelFunc
	workers                    sync.WaitGroup
	closeOnce                  sync.Once

	records, failures, summarised atomic.Uint64
	unsyncedSince                 atomic.Int64 // Unix nanoseconds, or 0
	failing                       atomic.Bool
}

// Open continues the log in a new segment, mending what a crash left.
func Open(options Options) (*Log, error) {
	options.Sync = cmp.Or(options.Sync, SyncSecond)
	options.SegmentBytes = cmp.Or(options.SegmentBytes, DefaultSegmentBytes)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Sync != SyncSecond && options.Sync != SyncAlways {
		return nil, fmt.Errorf("audit log: sync %q: want %s or %s", options.Sync, SyncSecond, SyncAlways)
	}
	l := &Log{
		options:          options,
		dir:              folder(options.Dir),
		lock:             flock.New(filepath.Join(options.Dir, "lock")),
		checkpointWanted: make(chan chan error),
		segmentFull:      make(chan struct{}, 1),
		segmentClosed:    make(chan struct{}, 1),
	}
	if err := l.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("audit log: %w", err), l.lock.Close())
	}
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	l.workers.Go(func() { l.keep(ctx) })
	l.workers.Go(func() { l.tidy(ctx) })
	return l, nil
}

func (l *Log) start() error {
	for _, sub := range []string{archiveFolder, indexFolder} {
		if err := os.MkdirAll(filepath.Join(l.options.Dir, sub), 0o700); err != nil {
			return err
		}
	}
	if locked, err := l.lock.TryLock(); err != nil || !locked {
		return cmp.Or(err, fmt.Errorf("%s is in use by another mqgate", l.options.Dir))
	}
	if err := l.dir.removePartialFiles(); err != nil {
		return err
	}
	if err := l.loadKey(); err != nil {
		return err
	}
	return l.resume()
}

func (l *Log) loadKey() (err error) {
	path := l.options.KeyPath()
	if l.keeper.key, err = loadSigner(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A key that merely failed to mount must not be replaced in silence.
	if segments, _, err := l.dir.segments(); err != nil || len(segments) > 0 {
		return cmp.Or(err, fmt.Errorf("the signing key %s is missing: restore it, or make another with `mqgate audit rotate-key`", path))
	}
	if _, err := RotateKey(path); err != nil {
		return err
	}
	l.keeper.key, err = loadSigner(path)
	return err
}

// Close signs and syncs everything, and ends the segment.
func (l *Log) Close() (err error) {
	l.closeOnce.Do(func() {
		l.stop()
		l.workers.Wait()
		err = l.writeSummaries(l.floods.close())
		l.writing.Lock()
		defer l.writing.Unlock()
		if l.live != nil {
			err = errors.Join(err, l.seal())
		}
		if l.live != nil {
			l.abandon(ErrClosed)
		}
		l.unavailable = ErrClosed
		l.announce(0)
		err = errors.Join(err, l.lock.Close())
	})
	return err
}

// Stats are a log's figures since it was opened.
type Stats struct {
	// Records were written, and Errors could not be.
	Records, Errors uint64
	// Summarised counts the refusals that went into summaries.
	Summarised uint64
	// UnsyncedLag is the age of the oldest record that is not yet on disk.
	UnsyncedLag time.Duration
	// FreeBytes is the room left on the log's file system.
	FreeBytes uint64
	// Failing is whether the last write failed, to the log or to its archive.
	Failing bool
}

// Stats never waits for a write.
func (l *Log) Stats() Stats {
	stats := Stats{Records: l.records.Load(), Errors: l.failures.Load(), Summarised: l.summarised.Load(), Failing: l.failing.Load() || l.archive.failing.Load()}
	if since := cmp.Or(l.keeper.syncingSince.Load(), l.unsyncedSince.Load()); since != 0 {
		stats.UnsyncedLag = time.Since(time.Unix(0, since))
	}
	var disk unix.Statfs_t
	if unix.Statfs(l.options.Dir, &disk) == nil {
		stats.FreeBytes = disk.Bavail * uint64(disk.Bsize)
	}
	return stats
}
