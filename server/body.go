package server

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mqgate/mqgate/engine"
)

// The refusals that reading a body can end in, beside [engine.Unavailable].
const (
	BadRequest      = "bad_request"
	PayloadTooLarge = "payload_too_large"
)

const (
	// A body up to this size is not counted in the shared budget, so that large
	// uploads never hold up small requests.
	smallBodyBytes = 16 << 10
	// Larger buffers go back to the garbage collector.
	pooledBodyBytes = 1 << 20
)

var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// body is a call's request body.
type body struct {
	bodyRead bool
	buffer   *bytes.Buffer
	rest     io.LimitedReader
	// reserved is nil for a small body, and otherwise points at wanted.
	reserved *reservation
	wanted   reservation
}

// Body reads the request's body, which is valid until the handler is done. The
// error is an [engine.Rejection]. Call it from Describe or later, and only once.
func (c *Call) Body(limit int) ([]byte, error) {
	length, stream := c.HTTP.Request.Header.ContentLength(), c.HTTP.RequestBodyStream()
	if length > limit {
		return nil, tooLarge(limit)
	}
	if length == 0 {
		c.bodyRead = true
		return nil, nil
	}
	if stream == nil {
		c.bodyRead = true
		return c.HTTP.Request.Body(), nil
	}
	c.buffer = bodyBuffers.Get().(*bytes.Buffer)
	var err error
	if length > 0 {
		err = c.readSized(stream, length)
	} else {
		err = c.readChunked(stream, limit)
	}
	if c.reserved != nil && !c.pipeline.bodies.arrived(c.reserved, int64(c.buffer.Len())) {
		err = errNoMemory
	}
	if err != nil {
		return nil, err
	}
	c.bodyRead = true
	return c.buffer.Bytes(), nil
}

func (c *Call) readSized(stream io.Reader, length int) error {
	if length > smallBodyBytes {
		if err := c.reserve(length); err != nil {
			return err
		}
	}
	// A declared length is only a claim, so not all of it is allocated at once.
	c.buffer.Grow(min(length+bytes.MinRead, pooledBodyBytes))
	err := c.readUpTo(stream, min(length, pooledBodyBytes-bytes.MinRead))
	if rest := length - c.buffer.Len(); err == nil && rest > 0 && c.rest.N == 0 {
		// Left to double by itself, the buffer would take up to twice what was reserved.
		c.buffer.Grow(rest + bytes.MinRead)
		err = c.readUpTo(stream, length)
	}
	if err != nil || c.buffer.Len() < length {
		return errCutShort
	}
	return nil
}

func (c *Call) readChunked(stream io.Reader, limit int) error {
	err := c.readUpTo(stream, min(limit, smallBodyBytes)+1)
	if err == nil && c.buffer.Len() > smallBodyBytes {
		if err := c.reserve(limit); err != nil {
			return err
		}
		err = c.readUpTo(stream, limit+1)
	}
	switch {
	case err != nil:
		return errCutShort
	case c.buffer.Len() > limit:
		return tooLarge(limit)
	}
	return nil
}

func (c *Call) readUpTo(stream io.Reader, total int) error {
	c.rest = io.LimitedReader{R: stream, N: int64(total - c.buffer.Len())}
	_, err := c.buffer.ReadFrom(&c.rest)
	return err
}

func (c *Call) reserve(size int) error {
	var owner string
	if tenant := c.Principal.Tenant; tenant != nil {
		owner = tenant.ID
	} else {
		owner = c.Principal.String()
	}
	c.wanted = reservation{owner, int64(size), c.HTTP.Conn()}
	if !c.pipeline.bodies.reserve(&c.wanted) {
		return errNoMemory
	}
	c.reserved = &c.wanted
	return nil
}

var (
	errCutShort = &engine.Rejection{Refusal: BadRequest, Message: "the body was cut short or is badly framed"}
	errNoMemory = &engine.Rejection{
		Refusal: engine.Unavailable, Limit: "buffered_body_bytes", Message: "too many large bodies are in flight", RetryAfter: time.Second,
	}
)

func tooLarge(limit int) error {
	return &engine.Rejection{Refusal: PayloadTooLarge, Limit: "body_bytes", Message: fmt.Sprintf("the body is larger than %d bytes", limit)}
}

func (c *Call) releaseBody() {
	// fasthttp would wait for the rest of an unread body before it replies.
	if length := c.HTTP.Request.Header.ContentLength(); !c.bodyRead && (length > smallBodyBytes || length == chunked) {
		c.HTTP.SetConnectionClose()
	}
	if c.reserved != nil {
		c.pipeline.bodies.release(c.reserved)
	}
	if c.buffer != nil && c.buffer.Cap() <= pooledBodyBytes {
		c.buffer.Reset()
		bodyBuffers.Put(c.buffer)
	}
	c.body = body{}
}

// chunked is fasthttp's content length for a body that declares none.
const chunked = -1
