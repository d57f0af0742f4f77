//go:build unix && !linux

package queen

import "golang.org/x/sys/unix"

const peerClosed = unix.POLLHUP
