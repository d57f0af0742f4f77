package audit

import (
	"context"
	"iter"
	"runtime"
	"sync"
)

const (
	// maxReaders bounds the segments that are open at once, and so the memory.
	maxReaders = 4
	readAhead  = 16
)

// inOrder works on several segments at once, and yields what each emits in the
// order of the segments. Work must end when its context does. If that is the
// caller's doing, the sequence just stops, so the caller checks ctx.Err.
func inOrder[T any](ctx context.Context, segments []segmentID, work func(ctx context.Context, id segmentID, emit func(T))) iter.Seq[T] {
	return func(yield func(T) bool) {
		var workers sync.WaitGroup
		defer workers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		start := func(id segmentID) chan T {
			results := make(chan T, readAhead)
			workers.Go(func() {
				defer close(results)
				work(ctx, id, func(result T) {
					select {
					case results <- result:
					case <-ctx.Done():
					}
				})
			})
			return results
		}
		var running []chan T
		for waiting := segments; len(waiting)+len(running) > 0; running = running[1:] {
			for ; len(waiting) > 0 && len(running) < min(runtime.GOMAXPROCS(0), maxReaders); waiting = waiting[1:] {
				running = append(running, start(waiting[0]))
			}
			for result := range running[0] {
				if ctx.Err() != nil || !yield(result) {
					return
				}
			}
			if ctx.Err() != nil {
				return
			}
		}
	}
}

// gather is inOrder for work with one result. It stops at the first error.
func gather[T any](ctx context.Context, segments []segmentID, work func(context.Context, segmentID) (T, error), use func(T) error) error {
	type result struct {
		value T
		err   error
	}
	for r := range inOrder(ctx, segments, func(ctx context.Context, id segmentID, emit func(result)) {
		value, err := work(ctx, id)
		emit(result{value, err})
	}) {
		if r.err == nil {
			r.err = use(r.value)
		}
		if r.err != nil {
			return r.err
		}
	}
	return ctx.Err()
}
