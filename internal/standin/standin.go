// Package standin is a stand-in for the Queen MQ broker, for tests and the
// demo. It stores, leases, long-polls and acknowledges messages per tenant, in
// memory, and answers Queen's other routes plausibly. It is not Queen, and the
// shipped binary never imports it.
//
// It shares no parsing code with the gateway, so that each checks the other.
package standin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// maxBody is Queen's limit.
const maxBody = 64 << 20

// Broker is a running stand-in.
type Broker struct {
	// URL is where it listens, such as http://127.0.0.1:6632.
	URL string

	server *http.Server
	served chan struct{}
	routes *http.ServeMux

	mu        sync.Mutex // guards the fields below and all that they lead to
	tenants   map[string]*tenant
	fault     Fault
	recording bool
	requests  []Request
}

// Counts are one tenant's messages, by the broker's own reckoning.
type Counts struct {
	Accepted, Delivered int
}

// Request is a request as it arrived.
type Request struct {
	Method string
	Target string // the path and the query, not decoded
	Header http.Header
	Body   []byte
}

// Start listens on an address such as 127.0.0.1:0.
func Start(address string) (*Broker, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("start the stand-in for Queen: %w", err)
	}
	b := &Broker{URL: "http://" + listener.Addr().String(), served: make(chan struct{}), tenants: map[string]*tenant{}}
	b.routes = b.newRoutes()
	b.server = &http.Server{Handler: http.HandlerFunc(b.serve), ReadHeaderTimeout: time.Minute}
	go func() {
		defer close(b.served)
		_ = b.server.Serve(listener) // It ends only through Close.
	}()
	return b, nil
}

// Close drops every connection at once, like a broker that goes down.
func (b *Broker) Close() {
	_ = b.server.Close() // Closing a listener twice is the only error.
	<-b.served
}

// Counts reports on the tenant with this UUID.
func (b *Broker) Counts(tenantID string) Counts {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tenant(tenantID).counts
}

// Parked is the number of long polls that are waiting now.
func (b *Broker) Parked() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	parked := 0
	for _, t := range b.tenants {
		parked += t.parked
	}
	return parked
}

// MostParked is the most long polls that a tenant has had waiting at once.
func (b *Broker) MostParked(tenantID string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tenant(tenantID).mostParked
}

// Record forgets the requests kept so far and keeps all from now on.
func (b *Broker) Record() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recording, b.requests = true, nil
}

// Requests returns those kept since Record, oldest first.
func (b *Broker) Requests() []Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

func (b *Broker) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	b.mu.Lock()
	if b.recording {
		b.requests = append(b.requests, Request{Method: r.Method, Target: r.RequestURI, Header: r.Header, Body: body})
	}
	fault := b.fault
	b.mu.Unlock()

	fault.serve(w, r, b.routes)
}
