// Package socket makes small reads and writes cheaper on Linux.
//
// Go treats every system call as one that may block, and hands the processor to
// another thread when it catches one in progress. On a busy gateway that keeps
// the runtime's monitor awake and threads changing places. A call that cannot
// block needs none of it.
package socket
