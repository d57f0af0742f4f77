// Package prefetch asks the processor for memory that is about to be used.
//
// With thousands of keys, little that a request needs is in the cache, and each
// miss costs about as much as the whole decision. Misses that are announced
// overlap with each other and with work. A hint changes no result.
package prefetch

import "unsafe"

// Of announces a read of *p, which may be nil.
func Of[T any](p *T) { Within(p, 0, unsafe.Sizeof(*p)) }

// Within announces a read of some bytes of *p. Taking the address of a field
// instead would wait for *p, since Go checks for nil by reading.
func Within[T any](p *T, offset, bytes uintptr) {
	lines(unsafe.Add(unsafe.Pointer(p), offset), bytes) //nolint:gosec // Nothing is read through it.
}

// Text announces a read of a short string.
func Text(s string) {
	lines(unsafe.Pointer(unsafe.StringData(s)), uintptr(min(len(s), maxTextBytes))) //nolint:gosec // As above.
}

// The processor sees by itself that a longer text is being read.
const maxTextBytes = 512
