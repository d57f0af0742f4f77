//go:build !linux

package listener

import "net"

func ignoreNewcomers(net.Listener) (ignoring bool) { return false }

func backlog(net.Listener) (waiting bool) { return false }
