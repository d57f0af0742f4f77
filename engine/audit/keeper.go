package audit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// Twice a second, so that a record is on disk within one.
	syncEvery = 500 * time.Millisecond
	// announceEvery spaces the heads in the process log.
	announceEvery = 10 * time.Second
	// maxSegmentAge closes the segments of a quiet log, so that they get compressed and can expire.
	maxSegmentAge = 24 * time.Hour
)

// keeper is the state of the goroutine that signs, syncs and rotates.
type keeper struct {
	key        signer // changed under Log.writing
	keyProblem string
	// durable is the last checkpoint known to be on disk.
	durable, announced Head
	announcedAt        time.Time
	// sealed is the end of the last segment while its successor cannot be made.
	sealed       Head
	syncingSince atomic.Int64
}

func (l *Log) keep(ctx context.Context) {
	syncs, summaries := time.NewTicker(syncEvery), time.NewTicker(time.Second)
	defer syncs.Stop()
	defer summaries.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-summaries.C:
			_ = l.writeSummaries(l.floods.drain(time.Now())) // logged, and kept for the next turn
			l.reloadKey()
		case <-syncs.C:
			_ = l.signAndSync()
			l.rotateIfDue()
			l.announce(announceEvery)
		case <-l.segmentFull:
			_ = l.signAndSync()
			l.rotateIfDue()
		case result := <-l.checkpointWanted:
			result <- l.signAndSync()
		}
	}
}

// signAndSync covers new records with a checkpoint and syncs them, while
// requests go on writing. It logs its failures.
func (l *Log) signAndSync() error {
	l.writing.Lock()
	s := l.live
	if s == nil || l.keeper.durable.ID == s.chain.last {
		defer l.writing.Unlock()
		return l.unavailable
	}
	err := l.sign()
	head, reached := s.chain.head(), l.markOf(s)
	l.keeper.syncingSince.Store(l.unsyncedSince.Swap(0))
	l.writing.Unlock()

	syncErr := s.file.Sync()
	l.keeper.syncingSince.Store(0)
	if syncErr != nil {
		l.writing.Lock()
		defer l.writing.Unlock()
		l.abandon(syncErr)
	} else if err == nil {
		l.keeper.durable = head
		l.shipping.synced.Store(reached)
	}
	return errors.Join(err, syncErr)
}

func (l *Log) rotateIfDue() {
	l.writing.Lock()
	defer l.writing.Unlock()
	var err error
	if l.live != nil && l.rotationDue() {
		err = l.seal()
	}
	if l.live == nil {
		err = l.resume()
		l.unavailable = err
	}
	if err != nil {
		l.noteHealth(err)
	}
}

func (l *Log) rotationDue() bool {
	const opening = 2 // the header and its checkpoint
	s, maxAge := l.live, maxSegmentAge
	if l.options.Retention > 0 {
		maxAge = min(maxAge, l.options.Retention)
	}
	if s.displaced() {
		l.options.Logger.Error("the live audit segment was moved or deleted", "file", s.file.Name())
		return true
	}
	return s.chain.last.line > opening && (s.size >= l.options.SegmentBytes || time.Since(s.begun) >= maxAge)
}

// seal ends the live segment. It is synced before the next one exists, or a
// power cut could leave a hole in the chain. It needs l.writing.
func (l *Log) seal() error {
	s := l.live
	if err := s.checkpoint(Checkpoint{Closed: true}, l.keeper.key); err != nil {
		return err
	}
	l.live = nil
	l.unsyncedSince.Store(0)
	if l.unavailable = errors.Join(s.file.Sync(), s.file.Close()); l.unavailable == nil {
		head := s.chain.head()
		l.keeper.durable, l.keeper.sealed = head, head
		l.shipping.synced.Store(l.markOf(s))
	}
	return l.unavailable
}

// abandon gives up a segment whose sync failed, after which only reading it
// can tell what it holds. It needs l.writing.
func (l *Log) abandon(cause error) {
	if l.live != nil {
		_ = l.live.file.Close() // cause says more
		l.live, l.unavailable = nil, cause
		l.noteHealth(cause)
	}
}

// resume starts the next segment. It needs l.writing.
func (l *Log) resume() (err error) {
	if l.keeper.sealed.ID.IsZero() {
		if l.keeper.sealed, err = l.closeLastSegment(); err != nil {
			return err
		}
	}
	if l.live, err = createSegment(l.dir, l.keeper.sealed, l.keeper.key); err != nil {
		return err
	}
	l.keeper.sealed, l.keeper.durable = Head{}, l.live.chain.head()
	l.shipping.synced.Store(l.markOf(l.live))
	wake(l.segmentClosed)
	return nil
}

// announce sends the head to the process log, so that it leaves the host.
func (l *Log) announce(spacing time.Duration) {
	if k := &l.keeper; k.durable != k.announced && time.Since(k.announcedAt) >= spacing {
		k.announced, k.announcedAt = k.durable, time.Now()
		l.options.Logger.Info("audit checkpoint", "head", k.durable.String(), "key", Fingerprint(k.key.public))
	}
}

func (l *Log) reloadKey() {
	k := &l.keeper
	key, err := loadSigner(l.options.KeyPath())
	if err != nil {
		if err.Error() != k.keyProblem {
			k.keyProblem = err.Error()
			l.options.Logger.Error("the audit signing key cannot be read, so the one in use stays", "error", err)
		}
		return
	}
	if !key.public.Equal(k.key.public) {
		l.options.Logger.Info("the audit signing key changed", "old", Fingerprint(k.key.public), "new", Fingerprint(key.public))
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	k.key, k.keyProblem = key, ""
}
