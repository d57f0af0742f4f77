//go:build unix

package queen

import "golang.org/x/sys/unix"

// hangUpPoller asks about any number of clients in one system call. It reads
// nothing from them, so a pipelined request stays where it is.
type hangUpPoller struct {
	fds []unix.PollFd
}

func (p *hangUpPoller) eachGone(waiters []waiter, visit func(waiter)) {
	if len(waiters) == 0 {
		return
	}
	p.fds = p.fds[:0]
	for _, w := range waiters {
		p.fds = append(p.fds, unix.PollFd{Fd: int32(w.fd), Events: peerClosed})
	}
	if ready, err := unix.Poll(p.fds, 0); err != nil || ready == 0 {
		return // an interrupted poll is made up for by the next sweep
	}
	for i, fd := range p.fds {
		if fd.Revents != 0 {
			visit(waiters[i])
		}
	}
}
