package audit

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"strconv"
	"strings"

	"lukechampine.com/blake3"
)

// format is the version of the layout of segments and archives.
const format = 1

const (
	// hashBytes are of BLAKE3, since SHA-256 takes four times as long, in the server and in verification.
	hashBytes = 32
	// A line's tag is a running checksum, which says which record was changed.
	// The proof is the hash, which checkpoints sign.
	tagBytes = crc32.Size
	// suffixLen is the length of what follows the summed part of a line, without the newline.
	suffixLen = len(keyChain) + 2*tagBytes + len(`"}`)
)

// Head is a record with the chain's hash after it. Whoever keeps a head can
// later prove that nothing up to that record was changed or cut off.
type Head struct {
	ID   ID
	Hash [hashBytes]byte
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
	if idErr != nil || sumErr != nil || len(sum) != hashBytes {
		return fmt.Errorf("%q is not a head: want a record id, a colon and 64 hex digits", text)
	}
	*h = Head{id, [hashBytes]byte(sum)}
	return nil
}

// chain follows the lines of one segment, for the writer and the verifier alike.
// Its hash is that of the file so far, whose header holds the hash of the one before.
type chain struct {
	link
	prefix  []byte // of every line
	hash    hash.Hash
	scratch []byte
}

// link is the last line, with what its successor's tag goes on from.
type link struct {
	last ID
	tag  uint32
}

func newChain(segment segmentID) chain {
	return chain{link: link{last: ID{segment: segment}}, prefix: segment.appendPrefix([]byte(keyID)), hash: blake3.New(hashBytes, nil)}
}

func (c *chain) head() Head { return Head{c.last, [hashBytes]byte(c.hash.Sum(nil))} }

// appendNextID appends the start of the next line, through its id.
func (c *chain) appendNextID(b []byte) []byte {
	return append(strconv.AppendUint(append(b, c.prefix...), uint64(c.last.line)+1, 10), '"')
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendEnd moves the link past the start of a line, and appends its end.
func (c *chain) appendEnd(b, start []byte) []byte {
	c.tag = crc32.Update(c.tag, castagnoli, start)
	c.last.line++
	var tag [tagBytes]byte
	binary.BigEndian.PutUint32(tag[:], c.tag)
	return append(hex.AppendEncode(append(b, keyChain...), tag[:]), "\"}\n"...)
}

// appendDraft appends the next line, which holds the given fields. Until the
// caller has added it to the hash, restoring the link takes it back.
func (c *chain) appendDraft(b, fields []byte) []byte {
	start := len(b)
	b = append(c.appendNextID(b), fields...)
	return c.appendEnd(b, b[start:])
}

// appendLine appends the next line for good.
func (c *chain) appendLine(b, fields []byte) []byte {
	start := len(b)
	b = c.appendDraft(b, fields)
	c.hash.Write(b[start:])
	return b
}

// follow moves past a stored line, given without its newline, and reports whether its tag is right.
func (c *chain) follow(line []byte) bool {
	c.hash.Write(line)
	c.hash.Write([]byte{'\n'})
	cut := max(len(line)-suffixLen, 0)
	c.scratch = c.appendEnd(c.scratch[:0], line[:cut])
	return string(line[cut:]) == string(c.scratch[:suffixLen])
}
