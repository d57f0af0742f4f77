package queen

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/upstream"
)

// chunked is fasthttp's content length for a body in chunks. Any lower one
// means a body that ends with the connection.
const chunked = -1

// longReply is the body of a reply that is long, or of unknown length.
// fasthttp reads it after the handler has returned, and then closes it.
type longReply struct {
	client   *Client
	conn     *conn // nil once the broker has sent everything
	observer upstream.Observer
	timeout  time.Duration
	chunks   io.Reader // nil unless the body comes in chunks
	left     int       // of a known length; otherwise negative
	held     bytes.Buffer
}

var longReplies = sync.Pool{New: func() any { return new(longReply) }}

func (c *Client) relay(cn *conn, call *upstream.Call, length int, reply *fasthttp.Response) error {
	body := longReplies.Get().(*longReply)
	*body = longReply{client: c, conn: cn, observer: call.Observer, timeout: call.Timeout, left: length, held: body.held}
	if length == chunked {
		body.chunks = httputil.NewChunkedReader(cn.reader)
	}
	limit := maxHeldReply
	if call.Whole {
		limit = maxWholeReply
	}

	err := body.hold(limit)
	if err == nil && call.Whole && body.conn != nil {
		err = fmt.Errorf("the reply exceeds %d MiB", limit>>20)
	}
	switch {
	case err != nil:
		body.free()
		return c.fail(cn, err)
	case body.conn != nil:
		reply.SetBodyStream(body, max(length, chunked))
	case call.Whole || body.held.Len() <= maxInlineReply:
		body.handOver(reply)
		return body.Close()
	default:
		reply.SetBodyStream(body, body.held.Len())
	}
	return nil
}

// handOver makes the held bytes the reply's body. A long one stays out of the
// client connection's own buffer, which would never shrink again.
func (r *longReply) handOver(reply *fasthttp.Response) {
	length := r.held.Len()
	if length <= maxKeptWholeReply {
		reply.SetBody(r.held.Bytes())
	} else {
		reply.SetBodyRaw(r.held.Bytes())
		r.held = bytes.Buffer{}
	}
	reply.Header.SetContentLength(length)
}

// hold reads on until the body ends or limit bytes are held.
func (r *longReply) hold(limit int) error {
	r.held.Grow(min(max(r.left, 0), limit))
	for r.conn != nil && r.held.Len() < limit {
		if r.held.Available() == 0 {
			r.held.Grow(maxInlineReply)
		}
		room := r.held.AvailableBuffer()
		n, err := r.readBroker(room[:min(cap(room), limit-r.held.Len())])
		r.held.Write(room[:n])
		if err != nil {
			return err
		}
	}
	return nil
}

// readBroker marks the end of the body by giving up the connection, not by an error.
func (r *longReply) readBroker(p []byte) (n int, err error) {
	r.conn.extend(r.client.now() + r.timeout)
	switch {
	case r.chunks != nil:
		if n, err = r.chunks.Read(p); errors.Is(err, io.EOF) {
			r.conn.skipTrailer()
		}
	case r.left < 0:
		n, err = r.conn.reader.Read(p)
	default:
		n, err = r.conn.reader.Read(p[:min(len(p), r.left)])
		if r.left -= n; r.left == 0 {
			err = io.EOF
		} else if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	r.observer.Piece(p[:n])
	if errors.Is(err, io.EOF) {
		r.client.release(r.conn)
		r.conn, err = nil, nil
	}
	return n, err
}

// skipTrailer takes the blank line after the last chunk. Trailers are not
// relayed, and a connection that has some is not worth reusing.
func (cn *conn) skipTrailer() {
	if line, err := cn.reader.ReadSlice('\n'); err != nil || string(line) != "\r\n" {
		cn.last = true
	}
}

func (r *longReply) Read(p []byte) (int, error) {
	if r.held.Len() == 0 && r.conn != nil {
		return r.readBroker(p)
	}
	return r.held.Read(p)
}

// SupportsBodyWriteTo makes fasthttp use WriteTo, whose writes are larger than its own.
func (*longReply) SupportsBodyWriteTo() bool { return true }

// WriteTo fails if the broker stops early, upon which fasthttp cuts the client's connection.
func (r *longReply) WriteTo(w io.Writer) (written int64, err error) {
	for {
		n, err := r.held.WriteTo(w)
		if written += n; err != nil || r.conn == nil {
			return written, err
		}
		room := r.held.AvailableBuffer()
		read, err := r.readBroker(room[:cap(room)])
		if err != nil {
			return written, err
		}
		r.held.Write(room[:read])
	}
}

func (r *longReply) Close() error {
	if r.conn != nil {
		_ = r.client.fail(r.conn, io.ErrUnexpectedEOF)
	}
	r.observer.End()
	r.free()
	return nil
}

func (r *longReply) free() {
	if r.held.Cap() <= 2*maxHeldReply {
		r.held.Reset()
		*r = longReply{held: r.held}
		longReplies.Put(r)
	}
}
