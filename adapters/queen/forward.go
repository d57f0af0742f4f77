package queen

import (
	"errors"
	"fmt"
	"net"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/internal/prefetch"
)

const (
	// maxInlineReply goes straight into the client connection's own buffer,
	// which stays as large for as long as that connection does.
	maxInlineReply = 8 << 10
	// maxKeptWholeReply does too, so that the reply to a usual batch allocates nothing.
	maxKeptWholeReply = 32 << 10
	// maxHeldReply is read before the client gets anything, so that a reply cut
	// short can still become a 502. What follows is passed on as it comes.
	maxHeldReply = 256 << 10
	// maxWholeReply bounds a reply that the caller needs in one piece.
	maxWholeReply = 64 << 20
)

// Forward relays the request in ctx and makes the broker's reply its response.
// It keeps nothing of call but the observer. After an error, which is one of
// those in package upstream, the response is empty.
func (c *Client) Forward(ctx *fasthttp.RequestCtx, call *upstream.Call) error {
	closing, watched := ctx.Response.ConnectionClose(), ctx.Conn()
	if call.Stores {
		watched = nil
	}
	err := c.exchange(watched, &ctx.Request.Header, call, &ctx.Response)
	if err != nil {
		ctx.Response.Reset()
	}
	if closing {
		ctx.SetConnectionClose()
	}
	return err
}

func (c *Client) exchange(client net.Conn, header *fasthttp.RequestHeader, call *upstream.Call, reply *fasthttp.Response) error {
	cn, err := c.send(client, c.encode(header, call), call)
	if err != nil {
		return err
	}
	prefetch.Of(reply)
	call.Observer.Begin()
	if err := cn.readHeader(&reply.Header); err != nil {
		return c.fail(cn, err)
	}

	length, status := reply.Header.ContentLength(), reply.StatusCode()
	switch {
	case header.IsHead() || status == fasthttp.StatusNoContent || status == fasthttp.StatusNotModified:
		// A bodiless reply that announces a body leaves in doubt where the next one starts.
		cn.last = cn.last || (!header.IsHead() && (length > 0 || length == chunked))
	case length >= 0 && length <= maxInlineReply:
		if err := reply.ReadBody(cn.reader, maxInlineReply); err != nil {
			return c.fail(cn, err)
		}
		call.Observer.Piece(reply.Body())
	default:
		return c.relay(cn, call, length, reply)
	}
	c.release(cn)
	call.Observer.End()
	return nil
}

// send finds a live connection, writes the request once, and waits for the reply.
func (c *Client) send(client net.Conn, r *request, call *upstream.Call) (*conn, error) {
	for {
		cn, err := c.acquire(client, call.Timeout)
		if err != nil {
			return nil, err
		}
		switch err := cn.send(r); {
		case err == nil:
			return cn, nil
		case !errors.Is(err, errStale):
			return nil, c.fail(cn, err)
		}
		if _ = c.discard(cn); !cn.reused {
			return nil, fmt.Errorf("%w: %w", upstream.ErrUnreachable, errStale)
		}
	}
}

// readHeader reads the final header of a reply, less what concerns only this connection.
func (cn *conn) readHeader(header *fasthttp.ResponseHeader) error {
	const maxInterim = 8
	for range maxInterim {
		if err := header.Read(cn.reader); err != nil {
			return err
		}
		if header.StatusCode() == fasthttp.StatusSwitchingProtocols {
			break
		}
		if header.StatusCode() >= fasthttp.StatusOK {
			cn.last = header.ConnectionClose()
			dropHopByHop(header)
			return nil
		}
	}
	return fmt.Errorf("unexpected status %d", header.StatusCode())
}

func dropHopByHop(header *fasthttp.ResponseHeader) {
	if !header.IsHTTP11() {
		header.SetProtocol([]byte("HTTP/1.1"))
	}
	var options []byte
	found := false
	for name, value := range header.All() {
		found = found || hopByHop(name)
		if string(name) == fasthttp.HeaderConnection {
			options = appendOptions(options, value)
		}
	}
	if !found {
		return
	}
	var names []string
	for name := range header.All() {
		if hopByHop(name) || (listed(options, name) && string(name) != fasthttp.HeaderContentLength) {
			names = append(names, string(name))
		}
	}
	for _, name := range names {
		header.Del(name)
	}
}
