package memo

import "encoding/binary"

// Key is a key under construction. Each part carries its length, so different
// parts never make the same key.
type Key []byte

// Text appends a string.
func (k Key) Text(text string) Key {
	return append(k.Number(len(text)), text...)
}

// List appends a list of strings.
func (k Key) List(list []string) Key {
	k = k.Number(len(list))
	for _, text := range list {
		k = k.Text(text)
	}
	return k
}

// Number appends an integer.
func (k Key) Number(n int) Key { return binary.AppendVarint(k, int64(n)) }

// Flag appends a boolean.
func (k Key) Flag(set bool) Key {
	if set {
		return append(k, 1)
	}
	return append(k, 0)
}
