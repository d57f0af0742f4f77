package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strconv"
	"strings"
)

// format is the version of the layout of segments and archives.
const format = 1

const (
	// A line shows this much of the chain's hash: enough to say which record
	// was changed. The proof is the whole hash, which checkpoints sign.
	tagBytes = 4
	// suffixLen is the length of what follows the hashed part of a line, without the newline.
	suffixLen = len(keyChain) + 2*tagBytes + len(`"}`)
)

// Head is a record with the chain's hash after it. Whoever keeps a head can
// later prove that nothing up to that record was changed or cut off.
type Head struct {
	ID   ID
	Hash [sha256.Size]byte
}

// String gives "id:hash".
func (h Head) String() string { return h.ID.String() + ":" + hex.EncodeToString(h.Hash[:]) }

// MarshalText writes the head as [Head.String] does.
func (h Head) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads a head as [Head.String] writes it.
func (h *Head) UnmarshalText(text []byte) error {
	idText, hashText, _ := strings.Cut(strings.TrimSpace(string(text)), ":")
	id, idErr := ParseID(idText)
	sum, sumErr := hex.DecodeString(hashText)
	if idErr != nil || sumErr != nil || len(sum) != sha256.Size {
		return fmt.Errorf("%q is not a head: want a record id, a colon and 64 hex digits", text)
	}
	*h = Head{id, [sha256.Size]byte(sum)}
	return nil
}

// chain links the lines of one segment, for the writer and the verifier alike.
type chain struct {
	head    Head
	prefix  []byte // of every line
	hash    hash.Hash
	scratch []byte
}

func newChain(segment segmentID, previous Head) chain {
	return chain{head: Head{ID{segment: segment}, previous.Hash}, prefix: segment.appendPrefix([]byte(keyID)), hash: sha256.New()}
}

// appendNextID appends the start of the next line, through its id.
func (c *chain) appendNextID(b []byte) []byte {
	return append(strconv.AppendUint(append(b, c.prefix...), uint64(c.head.ID.line)+1, 10), '"')
}

// advance moves the head past a line, given without its suffix.
func (c *chain) advance(hashed []byte) {
	c.hash.Reset()
	c.hash.Write(c.head.Hash[:])
	c.hash.Write(hashed)
	c.hash.Sum(c.head.Hash[:0])
	c.head.ID.line++
}

// appendSuffix appends the end of the line that the head has just passed.
func (c *chain) appendSuffix(b []byte) []byte {
	return append(hex.AppendEncode(append(b, keyChain...), c.head.Hash[:tagBytes]), `"}`...)
}

// appendLine appends the next line, which holds the given fields.
func (c *chain) appendLine(b, fields []byte) []byte {
	start := len(b)
	b = append(c.appendNextID(b), fields...)
	c.advance(b[start:])
	return append(c.appendSuffix(b), '\n')
}

// follow moves the head past a stored line, and reports whether its tag is right.
func (c *chain) follow(line []byte) bool {
	cut := max(len(line)-suffixLen, 0)
	c.advance(line[:cut])
	c.scratch = c.appendSuffix(c.scratch[:0])
	return string(line[cut:]) == string(c.scratch)
}
