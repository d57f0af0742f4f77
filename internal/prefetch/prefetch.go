// Package prefetch asks the processor for memory that is about to be used.
//
// With thousands of keys, little that a request needs is in the cache, and each
// miss costs about as much as the whole decision. Misses that are announced
// overlap with each other and with work. A hint changes no result.
package prefetch

import "unsafe"

// Of announces a read of *p, which may be nil.
func Of[T any](p *T) { Start(p, unsafe.Sizeof(*p)) }

// Start announces a read of the first bytes of *p. Taking the address of a field
// instead would wait for *p, since Go checks for nil by reading.
func Start[T any](p *T, bytes uintptr) {
	lines(unsafe.Pointer(p), bytes) //nolint:gosec // Nothing is read through it.
}

// Text announces a read of a short string.
func Text(s string) {
	lines(unsafe.Pointer(unsafe.StringData(s)), uintptr(min(len(s), maxTextBytes))) //nolint:gosec // As above.
}

// The processor sees by itself that a longer text is being read.
const maxTextBytes = 512
