package listener

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// ignoreNewcomers makes a listening socket drop requests to connect. Closing it
// resets the connections that it has completed and not handed over, on which a
// client may have sent something that it cannot repeat. A client that is ignored
// tries again, is refused, and knows that it may go elsewhere.
func ignoreNewcomers(socket net.Listener) error {
	const tcpFlags, syn = 13, 0x02
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: tcpFlags},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: ^uint32(0)},
	}
	raw, err := socket.(*net.TCPListener).SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &filter)
	})
	return errors.Join(closed, err)
}

// backlog reports whether connections wait to be accepted.
func backlog(socket net.Listener) (waiting bool) {
	raw, err := socket.(*net.TCPListener).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // A closed socket has none.
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		waiting = ready > 0
	})
	return waiting
}
