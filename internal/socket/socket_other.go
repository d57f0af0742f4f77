//go:build unix && !linux

package socket

import (
	"errors"
	"net"
	"syscall"
)

// Direct returns the connection as it is.
func Direct(conn net.Conn) net.Conn { return conn }

// Awaited returns the connection as it is.
func Awaited(conn net.Conn) net.Conn { return conn }

// Silent reports whether a socket is open with nothing to read. If not, it may have taken a byte.
func Silent(fd uintptr) bool {
	var one [1]byte
	_, err := syscall.Read(int(fd), one[:])
	return errors.Is(err, syscall.EAGAIN)
}
