package audit

import (
	"context"
	"errors"
	"iter"
	"time"
)

// followEvery is how often a follower looks for news.
const followEvery = 200 * time.Millisecond

// Follow is [Reader.Records] that waits for more until ctx ends, and then stops
// without an error. For news only, set the filter's After to [Reader.End].
func (r *Reader) Follow(ctx context.Context, filter Filter) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		stream := recordStream{matcher: newMatcher(filter), yield: yield}
		for done := (segmentID{}); ctx.Err() == nil; {
			segments, err := r.segmentsFor(filter)
			for _, id := range segments {
				if err == nil && id.number > done.number {
					done, err = id, r.followSegment(ctx, id, id != segments[len(segments)-1], &stream)
				}
			}
			if errors.Is(err, errStop) || ctx.Err() != nil || err != nil && !yield(nil, err) {
				return
			}
			if len(segments) == 0 || err != nil || !filter.Through.IsZero() {
				pause(ctx)
			}
		}
	}
}

// followSegment reads a segment to its end, which has come once it has a successor.
func (r *Reader) followSegment(ctx context.Context, id segmentID, closed bool, stream *recordStream) error {
	if closed && r.rulesOut(id, stream.matcher) {
		return nil
	}
	file, err := r.dir.open(id)
	if err != nil {
		return err
	}
	defer file.close()
	for {
		err := file.eachChunk(func(lines []byte) error {
			if err := checkFormat(file, lines); err != nil {
				return err
			}
			if !stream.send(id, string(stream.matcher.appendCandidates(nil, lines))) {
				return errStop
			}
			return ctx.Err()
		})
		if err != nil || closed || ctx.Err() != nil {
			return inFile(file, err)
		}
		pause(ctx)
		if closed, err = r.dir.continues(id); err == nil {
			err = file.resume()
		}
		if err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(followEvery):
	}
}
