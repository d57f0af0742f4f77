package listener

import (
	"bytes"

	"github.com/valyala/fasthttp"
)

// tier is a way to serve a connection. Each connection starts at the cheapest,
// and moves to the next for good with a request that needs it. The next tier
// reads that request from its first byte, so a client cannot tell them apart.
type tier int

const (
	// inOneRead takes a request that arrives whole and alone. It spares fasthttp's
	// body stream, which costs a small request 2% of its time.
	inOneRead tier = iota
	// streamed calls the handler after a body's first byte.
	streamed
	// largeHeader also has a buffer for the largest header allowed.
	largeHeader
	tiers
)

// handover keeps what the next tier would have to read again.
type handover struct {
	tier tier
	// outgrown is set once the request in hand is the next tier's.
	outgrown bool
	// kept is the request in hand from its first byte, or empty if that is not known.
	kept []byte
	// buffer is the one that fasthttp reads headers into, which the first read shows.
	buffer []byte
	// again is to be read before anything new.
	again []byte
}

func (h *handover) readAgain(p []byte) int {
	n := copy(p, h.again)
	if h.again = h.again[n:]; len(h.again) == 0 {
		h.again = nil
	}
	h.afterRead(p, n)
	return n
}

func (h *handover) afterRead(p []byte, n int) {
	switch h.tier {
	case inOneRead:
		h.kept = append(h.kept[:0], p[:n]...)
	case streamed:
		if h.buffer == nil {
			h.buffer = p
		}
		// Only a header that fills the buffer outgrows it.
		if h.kept = h.kept[:0]; n > 0 && &p[n-1] == &h.buffer[len(h.buffer)-1] {
			h.kept = append(h.kept, h.buffer...)
		}
	default:
	}
}

// outgrow leaves the request in hand to the next tier. Without its first bytes
// the connection ends instead.
func (h *handover) outgrow() { h.outgrown = len(h.kept) > 0 }

// moveUp starts the next tier, if a request waits for it.
func (h *handover) moveUp() bool {
	if !h.outgrown {
		return false
	}
	*h = handover{tier: h.tier + 1, again: append(h.kept, h.again...)}
	return true
}

// take reports whether the last read held this request and nothing else, and if
// so forgets it. What the sum leaves out, such as the framing of chunks, makes it false.
func (h *handover) take(request *fasthttp.Request) bool {
	firstLine := bytes.IndexByte(h.kept, '\n') + 1
	if firstLine == 0 || firstLine+len(request.Header.RawHeaders())+len(request.Body()) != len(h.kept) {
		return false
	}
	h.kept = h.kept[:0]
	return true
}
