// Package heap prepares Go's heap for a server with many keys and connections.
package heap

import (
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// advisedBytes covers the heap of a node with about 50,000 keys.
const advisedBytes = 256 << 20

// PreferHugePages asks for huge pages under the part of the heap that is filled
// next, which spares a request dozens of page-table walks. Where Linux gives
// them to every program, or to none, it changes nothing.
//
// Go cannot advise its own heap, but it keeps the mapping of memory that was
// freed, and with it the advice. The block is never touched, so it takes no memory.
func PreferHugePages() {
	_ = unix.Madvise(make([]byte, advisedBytes), unix.MADV_HUGEPAGE) // It is only advice.
	debug.FreeOSMemory()
}
