package audit

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// ID names a record by its place: "42-9f3c1b7e5d20-1734" is line 1734 of
// segment 42. The middle is random, half for the log and half for the segment.
// No segment is written by two runs, so ids stay unique across nodes, restores
// and lost tails.
type ID struct {
	segment segmentID
	line    uint32
}

type segmentID struct {
	number uint32
	nonce  [6]byte
}

// lineageBytes of a nonce are handed down from segment to segment. They tell
// which log an id is from, also after retention has deleted its segment.
const lineageBytes = 3

// precedes reports whether s is an earlier segment of the same log.
func (s segmentID) precedes(later segmentID) bool {
	return s.number < later.number && [lineageBytes]byte(s.nonce[:]) == [lineageBytes]byte(later.nonce[:])
}

// IsZero reports whether the id names no record.
func (id ID) IsZero() bool { return id.line == 0 }

// AppendTo appends the id's text, which is empty for the zero ID.
func (id ID) AppendTo(b []byte) []byte {
	if id.IsZero() {
		return b
	}
	return strconv.AppendUint(id.segment.appendPrefix(b), uint64(id.line), 10)
}

func (id ID) String() string { return string(id.AppendTo(nil)) }

// Compare orders the ids of one log as their records were written.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.segment.number, other.segment.number), cmp.Compare(id.line, other.line))
}

// MarshalText writes the id as [ID.String] does.
func (id ID) MarshalText() ([]byte, error) { return id.AppendTo(nil), nil }

// UnmarshalText reads the id as [ParseID] does.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// ParseID reads an id as it stands in a record or an X-Decision-Id header.
func ParseID(text string) (ID, error) {
	if i := strings.LastIndexByte(text, '-'); i >= 0 {
		segment, ok := parseSegmentID(text[:i])
		line, err := strconv.ParseUint(text[i+1:], 10, 32)
		if ok && err == nil && line > 0 {
			return ID{segment, uint32(line)}, nil
		}
	}
	return ID{}, fmt.Errorf("%q is not a record id such as 42-9f3c1b7e5d20-1734", text)
}

func parseSegmentID(text string) (s segmentID, ok bool) {
	digits, nonce, _ := strings.Cut(text, "-")
	number, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || number == 0 || len(nonce) != hex.EncodedLen(len(s.nonce)) {
		return s, false
	}
	s.number = uint32(number)
	_, err = hex.Decode(s.nonce[:], []byte(nonce))
	return s, err == nil
}

// appendPrefix appends what the ids of all the segment's records start with.
func (s segmentID) appendPrefix(b []byte) []byte {
	b = append(strconv.AppendUint(b, uint64(s.number), 10), '-')
	return append(hex.AppendEncode(b, s.nonce[:]), '-')
}

// String is the segment's file name without its extension.
func (s segmentID) String() string { return fmt.Sprintf("%08d-%x", s.number, s.nonce) }
