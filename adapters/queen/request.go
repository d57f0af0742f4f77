package queen

import (
	"bytes"
	"net"
	"strconv"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/upstream"
)

// maxCopiedBody is the size up to which copying a body behind its header is
// cheaper than a vectored write.
const maxCopiedBody = 8 << 10

// request is a request in wire form.
type request struct {
	head   []byte
	body   []byte // nil if it was copied into head
	pieces [2][]byte
	vector net.Buffers
}

var requests = sync.Pool{New: func() any { return new(request) }}

// encode builds the broker's request from the client's header and the call.
func (c *Client) encode(header *fasthttp.RequestHeader, call *upstream.Call) *request {
	r := requests.Get().(*request)
	b := append(r.head[:0], header.Method()...)
	b = append(b, ' ')
	b = append(b, c.basePath...)
	b = append(b, call.Target...)
	b = append(b, " HTTP/1.1\r\n"...)
	b = append(b, c.fixedHeaders...)
	if call.Tenant != "" {
		b = appendHeader(b, "X-Queen-Tenant", call.Tenant)
	}
	b = appendHeader(b, upstream.RequestIDHeader, call.RequestID)
	b = appendPassed(b, header, call.Plain)
	if len(call.Body) > 0 || header.IsPost() {
		b = append(b, "Content-Length: "...)
		b = strconv.AppendInt(b, int64(len(call.Body)), 10)
		b = append(b, "\r\n"...)
	}
	b = append(b, "\r\n"...)

	if len(call.Body) <= maxCopiedBody {
		b = append(b, call.Body...)
	} else {
		r.body = call.Body
	}
	r.head = b
	return r
}

func appendHeader[Name, Value string | []byte](b []byte, name Name, value Value) []byte {
	b = append(b, name...)
	b = append(b, ": "...)
	b = append(b, value...)
	return append(b, "\r\n"...)
}

// appendPassed appends those of the client's headers that are the broker's business.
func appendPassed(b []byte, header *fasthttp.RequestHeader, plain bool) []byte {
	start := len(b)
	var options []byte
	for name, value := range header.All() {
		if string(name) == fasthttp.HeaderConnection {
			options = appendOptions(options, value)
		} else if passes(name, plain) {
			b = appendHeader(b, name, value)
		}
	}
	if options == nil {
		return b
	}
	kept := b[:start]
	for line := range bytes.Lines(b[start:]) {
		if name, _, _ := bytes.Cut(line, []byte(":")); !listed(options, name) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// passes takes a name as fasthttp spells it.
func passes(name []byte, plain bool) bool {
	switch string(name) {
	case "Host", "Content-Length", "Expect", "Authorization", "Cookie":
		return false
	case "Accept-Encoding":
		return !plain
	}
	return !hopByHop(name) && !bytes.HasPrefix(name, []byte("X-Queen-"))
}

func hopByHop(name []byte) bool {
	switch string(name) {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}

// appendOptions collects the values of Connection headers, which name further
// hop-by-hop headers. It leaves the two usual ones out, to allocate nothing.
func appendOptions(options, value []byte) []byte {
	if bytes.EqualFold(value, []byte("keep-alive")) || bytes.EqualFold(value, []byte("close")) {
		return options
	}
	return append(append(options, value...), ',')
}

// maxOptions keeps a header made of options from costing quadratic time.
const maxOptions = 32

func listed(options, name []byte) bool {
	for range maxOptions {
		option, rest, more := bytes.Cut(options, []byte(","))
		if !more {
			return false
		}
		if bytes.EqualFold(bytes.TrimSpace(option), name) {
			return true
		}
		options = rest
	}
	return true // too many to tell, so no header passes
}

func (r *request) writeAndFree(stream net.Conn) (err error) {
	if r.body == nil {
		_, err = stream.Write(r.head)
	} else {
		r.pieces = [2][]byte{r.head, r.body}
		r.vector = r.pieces[:]
		_, err = r.vector.WriteTo(stream)
	}
	*r = request{head: r.head}
	requests.Put(r)
	return err
}
