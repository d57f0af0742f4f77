// Package load sends prepared HTTP requests as fast as a server answers them,
// and checks every reply: a fast refusal is not a result.
package load

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// Request is a request as it goes on the wire, with what its reply must be.
type Request struct {
	// Body is apart from Head so that many requests can share a large one.
	Head, Body []byte
	Want       *Want
}

// Want describes a good reply.
type Want struct {
	Statuses []int
	// Contains must be in the body, and the body at least MinBytes long.
	Contains []byte
	MinBytes int
}

// NewRequest prepares a request. Each header is a whole line, such as "Accept: */*".
func NewRequest(host, method, target string, body []byte, want *Want, headers ...string) Request {
	head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nAccept: application/json\r\n", method, target, host)
	for _, header := range headers {
		head = append(append(head, header...), "\r\n"...)
	}
	if body != nil {
		head = fmt.Appendf(head, "Content-Type: application/json\r\nContent-Length: %d\r\n", len(body))
	}
	return Request{Head: append(head, "\r\n"...), Body: body, Want: want}
}

// Target is a server to load.
type Target struct {
	Address string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// Client is a set of open connections to one server.
type Client struct {
	conns []*conn
	// next carries on through the requests from one run to the next.
	next atomic.Int64
}

type conn struct {
	net.Conn
	reader    *bufio.Reader
	reply     fasthttp.Response
	latencies []time.Duration
}

const patience = 2 * time.Minute

// Dial opens that many connections. To 127.0.0.1 each comes from an address of
// its own, so that a rule on addresses sees many.
func Dial(target Target, connections int) (*Client, error) {
	client := &Client{}
	for i := range connections {
		dialer := &net.Dialer{Timeout: patience}
		if host, _, _ := net.SplitHostPort(target.Address); host == "127.0.0.1" && runtime.GOOS == "linux" {
			dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 1, byte(i/250), byte(1+i%250))}
		}
		socket, err := dialer.Dial("tcp", target.Address)
		if err != nil {
			client.Close()
			return nil, err
		}
		if target.TLS != nil {
			socket = tls.Client(socket, target.TLS)
		}
		client.conns = append(client.conns, &conn{Conn: socket, reader: bufio.NewReader(socket)})
	}
	return client, nil
}

// Close closes the connections.
func (c *Client) Close() {
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}

// Result is what a run did.
type Result struct {
	Requests int
	Elapsed  time.Duration
	Median   time.Duration
	P99      time.Duration
}

// PerSecond is the run's throughput.
func (r Result) PerSecond() float64 { return float64(r.Requests) / r.Elapsed.Seconds() }

// For goes round the requests for a length of time.
func (c *Client) For(requests []Request, length time.Duration) (Result, error) {
	end := time.Now().Add(length)
	return c.run(requests, end, func(_ int64, now time.Time) bool { return now.Before(end) })
}

// Once sends each request once.
func (c *Client) Once(requests []Request) (Result, error) {
	c.next.Store(0)
	return c.run(requests, time.Now().Add(10*patience), func(index int64, _ time.Time) bool { return index < int64(len(requests)) })
}

func (c *Client) run(requests []Request, end time.Time, more func(index int64, now time.Time) bool) (Result, error) {
	var running sync.WaitGroup
	var failed atomic.Pointer[error]
	start := time.Now()
	for _, conn := range c.conns {
		running.Go(func() {
			conn.latencies = conn.latencies[:0]
			err := conn.SetDeadline(end.Add(patience))
			for now := time.Now(); err == nil && failed.Load() == nil; {
				index := c.next.Add(1) - 1
				if !more(index, now) {
					return
				}
				err = conn.exchange(&requests[index%int64(len(requests))])
				sent := now
				now = time.Now()
				conn.latencies = append(conn.latencies, now.Sub(sent))
			}
			if err != nil {
				failed.CompareAndSwap(nil, &err)
			}
		})
	}
	running.Wait()
	if err := failed.Load(); err != nil {
		return Result{}, *err
	}
	return c.result(time.Since(start))
}

func (c *Client) result(elapsed time.Duration) (Result, error) {
	var all []time.Duration
	for _, conn := range c.conns {
		all = append(all, conn.latencies...)
	}
	if len(all) == 0 {
		return Result{}, errors.New("no request was sent")
	}
	slices.Sort(all)
	return Result{Requests: len(all), Elapsed: elapsed, Median: all[len(all)/2], P99: all[len(all)*99/100]}, nil
}

func (c *conn) exchange(request *Request) (err error) {
	if request.Body == nil {
		_, err = c.Write(request.Head)
	} else {
		_, err = (&net.Buffers{request.Head, request.Body}).WriteTo(c.Conn)
	}
	if err == nil {
		err = c.reply.Read(c.reader)
	}
	line, _, _ := bytes.Cut(request.Head, []byte(" HTTP/"))
	if err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	want, status, body := request.Want, c.reply.StatusCode(), c.reply.Body()
	if !slices.Contains(want.Statuses, status) || len(body) < want.MinBytes || !bytes.Contains(body, want.Contains) {
		return fmt.Errorf("%s: got %d and %d bytes, %.200q; want %v with %q", line, status, len(body), body, want.Statuses, want.Contains)
	}
	return nil
}
