package listener

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestAListenerCanIgnoreNewcomers(t *testing.T) {
	l, _ := start(t, Options{Handler: echo})
	early := dial(t, l)
	if err := ignoreNewcomers(l.socket); err != nil {
		t.Fatal(err)
	}
	early.send(get("/early", 0)).expect(200)
	_, err := net.DialTimeout("tcp", l.Addr().String(), 100*time.Millisecond)
	if late, ok := errors.AsType[net.Error](err); !ok || !late.Timeout() {
		t.Errorf("a newcomer should hear nothing, got %v", err)
	}
}

// A balancer may repeat a push that was refused, but not one that it has sent.
func TestAStopAfterShedAnswersOrRefusesEveryConnection(t *testing.T) {
	l, _ := start(t, Options{Handler: echo})
	l.Shed()
	var answered atomic.Int64
	var clients sync.WaitGroup
	for range 64 {
		clients.Go(func() {
			for {
				if err := askOnce(l); err != nil {
					if !errors.Is(err, syscall.ECONNREFUSED) {
						t.Errorf("a connection was neither answered nor refused: %v", err)
					}
					return
				}
				answered.Add(1)
			}
		})
	}
	eventually(t, "the clients are busy", func() bool { return answered.Load() > 500 })
	if err := l.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	clients.Wait()
}

func askOnce(l *Listener) error {
	socket, err := net.DialTimeout("tcp", l.Addr().String(), patience)
	if err != nil {
		return err
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(patience))
	if _, err = io.WriteString(socket, get("/", 0)); err == nil {
		_, err = io.ReadFull(socket, make([]byte, len("HTTP/1.1 200")))
	}
	return err
}
