package topology

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
)

// PropertiesKey tells a binding from the others between the same two ends, in
// RabbitMQ's spelling: the escaped routing key, and after a ~ the hash of any
// arguments.
func (b *Binding) PropertiesKey() string {
	key := Escape(b.RoutingKey)
	switch {
	case !b.Arguments.Empty():
		return key + "~" + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, b.Arguments.hash()))
	case key == "":
		return "~"
	default:
		return key
	}
}

// Escape writes text as RabbitMQ does in a properties key. Unlike
// url.QueryEscape it escapes ~, which separates the key's parts.
func Escape(text string) string {
	escaped := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '.', c == '_', c == '-':
			escaped = append(escaped, c)
		case c == ' ':
			escaped = append(escaped, '+')
		default:
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		}
	}
	return string(escaped)
}

// hash is Erlang's phash2 of the arguments as a list of {Name, Type, Value}.
// It equals RabbitMQ's for strings, booleans and integers from 0 to 2^27-1.
// Other values are hashed by their text, which is as stable but not the same.
func (a Arguments) hash() uint32 {
	var h termHash
	for name, value := range a.All() {
		h.step(3, tupleTag)
		h.binary(name)
		h.atom(value.Type())
		if text, ok := value.Text(); ok {
			h.binary(text)
		} else if n, ok := value.Integer(); ok && n >= 0 && n < 1<<27 {
			h.step(uint32(n), integerTag)
		} else if value.Type() == "bool" {
			h.atom(string(value))
		} else {
			h.binary(string(value))
		}
	}
	h.step(2, endOfListTag)
	return uint32(h)
}

// termHash is the running state of phash2, which rests on Bob Jenkins's lookup2.
type termHash uint32

const goldenRatio uint32 = 0x9e3779b9

// The multiples of the golden ratio that phash2 marks each type with.
const (
	integerTag   = 1
	endOfListTag = 2
	atomTag      = 3
	tupleTag     = 9
	binaryTag    = 13
)

func (h *termHash) step(word, tag uint32) {
	_, _, c := mix(tag*goldenRatio+word, tag*goldenRatio, uint32(*h))
	*h = termHash(c)
}

func (h *termHash) atom(name string) {
	var elf uint32
	for _, c := range []byte(name) {
		elf = elf<<4 + uint32(c)
		high := elf & 0xf0000000
		elf = (elf ^ high>>24) &^ high
	}
	h.step(elf, atomTag)
}

func (h *termHash) binary(text string) {
	tag := uint32(binaryTag)
	a, b, c := goldenRatio, goldenRatio, tag*goldenRatio+uint32(*h)
	if text != "" {
		word := binary.LittleEndian.Uint32
		rest := []byte(text)
		for ; len(rest) >= 12; rest = rest[12:] {
			a, b, c = mix(a+word(rest), b+word(rest[4:]), c+word(rest[8:]))
		}
		var tail [12]byte
		copy(tail[:], rest)
		_, _, c = mix(a+word(tail[:]), b+word(tail[4:]), c+uint32(len(text))+word(tail[8:])<<8)
	}
	*h = termHash(c)
}

func mix(a, b, c uint32) (_, _, _ uint32) {
	for _, shift := range [3][3]uint{{13, 8, 13}, {12, 16, 5}, {3, 10, 15}} {
		a = (a - b - c) ^ c>>shift[0]
		b = (b - c - a) ^ a<<shift[1]
		c = (c - a - b) ^ b>>shift[2]
	}
	return a, b, c
}
