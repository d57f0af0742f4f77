package gateway

import (
	"errors"
	"iter"
	"log/slog"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/engine"
)

// failureKinds are the ways in which a call to the broker fails. The first that fits applies.
var failureKinds = [...]struct {
	err           error
	name, refusal string
}{
	{upstream.ErrClientGone, "client_gone", badGateway},
	{upstream.ErrUnreachable, "unreachable", badGateway},
	{upstream.ErrTimeout, "timeout", upstreamTimeout},
	{upstream.ErrBroken, "broken", badGateway},
}

// failures counts what went wrong behind the gateway, and logs a sample of it.
type failures struct {
	counts  [len(failureKinds)]atomic.Uint64
	log     *slog.Logger
	logging rate.Sometimes
}

// note returns the refusal for an error of the broker or of the store.
func (f *failures) note(err error) (refusal string) {
	if !errors.Is(err, upstream.ErrClientGone) {
		f.logging.Do(func() { f.log.Warn("gateway requests are failing", "error", err) })
	}
	for i, kind := range failureKinds {
		if errors.Is(err, kind.err) {
			f.counts[i].Add(1)
			return kind.refusal
		}
	}
	return engine.Unavailable
}

// UpstreamErrors counts the failed calls to the broker by kind: client_gone,
// unreachable, timeout and broken.
func (g *Gateway) UpstreamErrors() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for i, kind := range failureKinds {
			if !yield(kind.name, g.failures.counts[i].Load()) {
				return
			}
		}
	}
}
