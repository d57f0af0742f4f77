// Package queen is the gateway's client of a Queen MQ broker.
//
// A request is written to the broker at most once. Every call has a connection
// to itself, so parked pops hold up nothing else; the listener's limit on
// clients is what bounds their number.
package queen

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"
)

// Options says where the broker is.
type Options struct {
	// URL is http or https, and may have a path under which the broker is mounted.
	URL string
	// Token is sent as a bearer token, unless it is empty.
	Token string
	// TLS is nil to trust the system's authorities.
	TLS *tls.Config
	// ConnectTimeout covers the TLS handshake too. Zero means 5 s.
	ConnectTimeout time.Duration
}

// Client calls one broker.
type Client struct {
	address        string
	tls            *tls.Config // nil for http
	connectTimeout time.Duration
	basePath       string
	fixedHeaders   string
	epoch          time.Time

	stop    context.CancelFunc
	stopped chan struct{}

	mu     sync.Mutex
	idle   []*conn // the most recently used is last
	open   map[*conn]struct{}
	closed bool
}

// New returns a client, which connects when it is first used. Close it.
func New(options Options) (*Client, error) {
	base, err := url.Parse(options.URL)
	if err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("the broker's URL must look like http://host:port or https://host:port")
	}
	if strings.ContainsFunc(options.Token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the broker's token has a control character")
	}

	c := &Client{
		connectTimeout: cmp.Or(options.ConnectTimeout, 5*time.Second),
		basePath:       strings.TrimRight(base.EscapedPath(), "/"),
		fixedHeaders:   fmt.Sprintf("Host: %s\r\n", base.Host),
		epoch:          time.Now(),
		stopped:        make(chan struct{}),
		open:           map[*conn]struct{}{},
	}
	if options.Token != "" {
		c.fixedHeaders += fmt.Sprintf("Authorization: Bearer %s\r\n", options.Token)
	}
	port := "80"
	if base.Scheme == "https" {
		port = "443"
		c.tls = cmp.Or(options.TLS, &tls.Config{MinVersion: tls.VersionTLS12}).Clone()
		c.tls.ServerName = cmp.Or(c.tls.ServerName, base.Hostname())
	}
	c.address = net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), port))

	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	go c.watch(ctx)
	return c, nil
}

// Close ends every call in progress and closes all connections.
func (c *Client) Close() {
	c.stop()
	<-c.stopped
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	for _, cn := range c.snapshot(nil) {
		cn.abort(errClosed)
		_ = c.discard(cn)
	}
}

// Connections counts the open connections, idle ones included.
func (c *Client) Connections() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)
}

// now is the monotonic clock alone, which is half the cost of time.Now.
func (c *Client) now() time.Duration { return time.Since(c.epoch) }
