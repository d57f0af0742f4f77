package standin

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// Fault is a way to misbehave. The zero value is none.
type Fault struct {
	// Path is how the paths of the affected requests start.
	Path string
	// Delay passes before the request is acted on. If the caller hangs up
	// meanwhile, it never is.
	Delay time.Duration
	// Lag passes between acting on the request and answering it.
	Lag time.Duration
	// Unanswered acts on the request, then closes the connection.
	Unanswered bool
	// CutShort closes the connection halfway through the reply's body.
	CutShort bool
	// Chunked sends the reply without a Content-Length.
	Chunked bool
	// Body, if set, replaces the reply's body.
	Body string
	// ETag, if set, is sent with the reply, as by a cache in front of the broker.
	ETag string
}

// SetFault applies to the requests that arrive from now on.
func (b *Broker) SetFault(fault Fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = fault
}

func (f Fault) serve(w http.ResponseWriter, r *http.Request, routes http.Handler) {
	if f == (Fault{}) || !strings.HasPrefix(r.URL.Path, f.Path) {
		routes.ServeHTTP(w, r)
		return
	}
	select {
	case <-time.After(f.Delay):
	case <-r.Context().Done():
		return
	}
	reply := httptest.NewRecorder()
	routes.ServeHTTP(reply, r)
	time.Sleep(f.Lag)
	if f.Unanswered {
		panic(http.ErrAbortHandler)
	}
	body := reply.Body.Bytes()
	if f.Body != "" {
		body = []byte(f.Body)
	}
	maps.Copy(w.Header(), reply.Header())
	if w.Header().Set("Content-Length", strconv.Itoa(len(body))); f.Chunked {
		w.Header().Del("Content-Length")
	}
	if f.ETag != "" {
		w.Header().Set("ETag", f.ETag)
	}
	w.WriteHeader(reply.Code)
	_, _ = w.Write(body[:len(body)/2])
	_ = http.NewResponseController(w).Flush()
	if f.CutShort {
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(body[len(body)/2:])
}
