package listener

import (
	"time"

	"golang.org/x/sys/unix"
)

// silence is how long no byte of the awaited body or reply has moved, or zero if
// that is unknown. Only the kernel can tell, since one Write sends a whole reply.
func (c *conn) silence(on wait) (silent time.Duration) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // A closed socket is on its way out.
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil {
			return
		}
		if silent = time.Duration(info.Last_data_recv) * time.Millisecond; on == waitReply {
			silent = time.Duration(info.Last_data_sent) * time.Millisecond
		}
	})
	return silent
}
