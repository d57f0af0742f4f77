package socket_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/socket"
)

func pair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	near, far = socket.Direct(near), socket.Awaited(far)
	return near, far
}

func TestMoreThanTheBuffersHoldArrivesWholeAndThenEnds(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 20<<20)
	_, _ = rand.Read(sent)
	go func() {
		defer near.Close()
		for piece := range slices.Chunk(sent, 60_001) {
			if n, err := near.Write(piece); err != nil || n != len(piece) {
				t.Errorf("wrote %d of %d bytes: %v", n, len(piece), err)
			}
		}
	}()
	var received bytes.Buffer
	for buffer := make([]byte, 1000); ; {
		n, err := far.Read(buffer)
		if received.Write(buffer[:n]); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(received.Bytes(), sent) {
		t.Errorf("received %d bytes that are not the %d sent", received.Len(), len(sent))
	}
}

func TestDeadlinesAndClosingEndAWait(t *testing.T) {
	near, far := pair(t)
	_ = near.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline: %v", err)
	}
	time.AfterFunc(time.Millisecond, func() { _ = far.Close() })
	if _, err := far.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	for range 1 << 20 {
		if _, err := near.Write([]byte("anyone there?")); err != nil {
			return
		}
	}
	t.Error("writing to a closed peer never failed")
}

func TestAClosedConnectionLeavesTheNextOwnerOfItsDescriptorAlone(t *testing.T) {
	near, far := pair(t)
	_, _ = near.Close(), far.Close()
	// The lowest free descriptors are the ones just closed.
	others := make([]net.Conn, 2)
	others[0], others[1] = pair(t)
	for _, other := range others {
		_, _ = other.Write([]byte("theirs"))
	}
	for _, closed := range []net.Conn{near, far} {
		if n, err := closed.Write([]byte("secret")); n != 0 || !errors.Is(err, net.ErrClosed) {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		if n, err := closed.Read(make([]byte, 6)); n != 0 || !errors.Is(err, net.ErrClosed) {
			t.Errorf("read %d bytes: %v", n, err)
		}
	}
}
