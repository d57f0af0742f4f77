package listener

import (
	"bytes"
	"sync"

	"github.com/valyala/fasthttp"
)

const (
	// writeBufferBytes is small, since a connection keeps the buffer for life.
	writeBufferBytes = 4 << 10
	// maxGatheredBytes is the longest body for which a copy is cheaper than a system call.
	maxGatheredBytes = 48 << 10
)

var gatherBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// gathering joins the pieces in which fasthttp writes a reply that is longer
// than its buffer, so that one system call sends them. fasthttp does the like
// itself, but only on a bare socket.
type gathering struct {
	// least is how many bytes are sure to be written, or zero if none are held back.
	least  int
	pieces *bytes.Buffer
}

// expect takes note of the reply that fasthttp is about to write.
func (g *gathering) expect(ctx *fasthttp.RequestCtx) {
	response := &ctx.Response
	length := response.Header.ContentLength()
	if !response.IsBodyStream() {
		length = len(response.Body())
	}
	if writeBufferBytes < length && length <= maxGatheredBytes && sendsBody(ctx) {
		g.least = length
	}
}

func sendsBody(ctx *fasthttp.RequestCtx) bool {
	status := ctx.Response.StatusCode()
	return !ctx.IsHead() && !ctx.Response.SkipBody &&
		status >= fasthttp.StatusOK && status != fasthttp.StatusNoContent && status != fasthttp.StatusNotModified
}

func (c *conn) gather(p []byte) (int, error) {
	if c.reply.pieces == nil {
		c.reply.pieces = gatherBuffers.Get().(*bytes.Buffer)
	}
	pieces := c.reply.pieces
	if pieces.Write(p); pieces.Len() < c.reply.least {
		return len(p), nil
	}
	_, err := c.send(pieces.Bytes())
	c.reply = gathering{}
	pieces.Reset()
	gatherBuffers.Put(pieces)
	if err != nil {
		return 0, err
	}
	return len(p), nil
}
