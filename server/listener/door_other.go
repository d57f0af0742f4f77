//go:build !linux

package listener

import (
	"errors"
	"net"
)

func ignoreNewcomers(net.Listener) error { return errors.ErrUnsupported }

func backlog(net.Listener) (waiting bool) { return false }
