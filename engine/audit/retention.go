package audit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
)

// expire deletes the segments that were closed longer ago than the retention.
// The signed record of it is on disk before any file goes.
func (l *Log) expire(ctx context.Context, now time.Time) error {
	if l.options.Retention <= 0 {
		return nil
	}
	record := Retention{Before: now.Add(-l.options.Retention).UTC().Truncate(time.Millisecond)}
	segments, _, err := l.dir.segments()
	count := 0
	for count+1 < len(segments) && !l.awaitsShipping(segments[count]) && l.dir.begunBefore(segments[count+1], record.Before) {
		count++
	}
	if err != nil || count == 0 {
		return err
	}
	archived, err := l.dir.readExpiring(ctx, segments[:count], &record)
	if err != nil {
		return err
	}
	// Later decisions may rest on these files, so their hashes stay in the chain.
	for _, file := range archived {
		if err := l.appendNote(&Note{Type: TypeArchive, Archive: &file}); err != nil {
			return err
		}
	}
	if err := l.appendNote(&Note{Type: TypeRetention, Retention: &record}); err != nil {
		return err
	}
	if err := l.awaitCheckpoint(ctx); err != nil {
		return err
	}
	for _, id := range segments[:count] {
		for _, path := range []string{l.dir.indexPath(id), l.dir.path(id, tornExt), l.dir.path(id, compressedExt), l.dir.path(id, plainExt)} {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	l.shipping.expired.Store(&expiry{segments[count-1], *l.shipping.synced.Load()})
	l.options.Logger.Info("old audit segments were deleted", "segments", count, "through", record.Through.String())
	return nil
}

// begunBefore goes by the time in the segment's header, which is when the one before was closed.
func (f folder) begunBefore(id segmentID, moment time.Time) (before bool) {
	file, err := f.open(id)
	if err != nil {
		return false
	}
	defer file.close()
	_ = file.eachLine(func(line []byte) error { // what cannot be read is not old
		var header Record
		before = new(Decoder).Decode(string(line), &header) == nil && header.Type == TypeSegment && header.Time.Before(moment)
		return errStop
	})
	return before
}

// readExpiring fills in the record and returns the archive's notes. It hashes
// the segments anew, so that deleting a changed one does not hide the change:
// the record's head then differs from the one that the next segment starts at.
func (f folder) readExpiring(ctx context.Context, segments []segmentID, record *Retention) ([]Archived, error) {
	digester := newDigester()
	for i, id := range segments {
		file, err := f.open(id)
		if err != nil {
			return nil, err
		}
		links := newChain(id)
		_ = file.eachLine(func(line []byte) error { // a part that cannot be read changes the head too
			if i > 0 && links.last.IsZero() {
				if header, _ := parseHeader(line); header.Previous != record.Through {
					links.hash.Write(record.Through.Hash[:]) // carries the earlier change on to the last head
				}
			}
			links.follow(line)
			if typeOf(line) != TypeDecision {
				digester.add(line)
			}
			return ctx.Err()
		})
		file.close()
		record.Through = links.head()
		record.Through.ID.line = max(links.last.line, 1)
	}
	if len(digester.Live) > 0 {
		record.Live = new(slices.MaxFunc(digester.Live, func(a, b Live) int { return a.ID.Compare(b.ID) }))
	}
	seen := map[Archived]bool{}
	return slices.DeleteFunc(digester.Archived, func(file Archived) (repeated bool) {
		repeated, seen[file] = seen[file], true
		return repeated
	}), ctx.Err()
}

// awaitCheckpoint has the keeper sign and sync all that is written so far.
func (l *Log) awaitCheckpoint(ctx context.Context) error {
	result := make(chan error, 1)
	select {
	case l.checkpointWanted <- result:
		return <-result
	case <-ctx.Done():
		return ctx.Err()
	}
}
