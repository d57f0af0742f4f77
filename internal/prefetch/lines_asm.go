//go:build amd64 || arm64

package prefetch

import "unsafe"

// lines prefetches each cache line of the size bytes at start. It never faults.
//
//go:noescape
func lines(start unsafe.Pointer, size uintptr)
