package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"os"
	"time"
)

const maxReserveBytes = 4 << 20

// segment is the file that the log writes to. Log.writing guards it.
type segment struct {
	file  *os.File
	chain chain
	size  int64
	// reserved is how far the file has asked for room on the disk.
	reserved int64
	begun    time.Time
	// signed is the line of the last checkpoint.
	signed uint32
	// torn is set while part of a line may lie beyond size.
	torn bool
	out  []byte
}

// createSegment starts the segment that follows previous. It appears with its
// header and first checkpoint or not at all.
func createSegment(dir folder, previous Head, key signer) (*segment, error) {
	id := segmentID{number: previous.ID.segment.number + 1}
	_, _ = rand.Read(id.nonce[:]) // never fails
	if id.number > 1 {
		copy(id.nonce[:lineageBytes], previous.ID.segment.nonce[:])
	}
	s := &segment{chain: newChain(id), begun: time.Now()}
	start := s.chain.appendLine(nil, (&Note{Type: TypeSegment, Segment: &Header{format, previous}}).encode())
	start = s.chain.appendLine(start, s.encodeCheckpoint(Checkpoint{}, key))
	s.size, s.signed = int64(len(start)), s.chain.last.line

	path := dir.path(id, plainExt)
	err := writeBytes(path, start)
	if err == nil {
		s.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err != nil {
		_ = os.Remove(path) // it may not exist
		return nil, err
	}
	return s, nil
}

// write appends one line for each piece of fields, which ends at ends[i], in
// one system call. It returns how many lines are wholly in the file: after a
// short write those stay, and the chain goes on from the last of them.
func (s *segment) write(fields []byte, ends []int) (int, error) {
	if err := s.mend(); err != nil {
		return 0, err
	}
	before, out, start := s.chain.link, s.out[:0], 0
	for _, end := range ends {
		out, start = s.chain.appendDraft(out, fields[start:end]), end
	}
	if cap(out) <= maxKeptBuffer {
		s.out = out
	}
	if s.size >= s.reserved {
		// Writing into reserved room is cheaper. A quiet log asks for little.
		s.reserved = s.size + min(s.size, maxReserveBytes)
		reserve(s.file, s.size, s.reserved-s.size)
	}
	_, err := s.file.WriteAt(out, s.size)
	if err == nil {
		s.chain.hash.Write(out)
		s.size += int64(len(out))
		return len(ends), nil
	}

	s.chain.link, s.torn = before, true
	// WriteAt does not count the bytes of a write that ended in an error.
	if info, statErr := s.file.Stat(); statErr == nil {
		out = out[:min(max(info.Size()-s.size, 0), int64(len(out)))]
		for line := range bytes.Lines(out[:bytes.LastIndexByte(out, '\n')+1]) {
			s.chain.follow(line[:len(line)-1])
			s.size += int64(len(line))
		}
	}
	return int(s.chain.last.line - before.last.line), errors.Join(err, s.mend())
}

// mend cuts off the start of a line that could not be finished.
func (s *segment) mend() error {
	if !s.torn {
		return nil
	}
	err := s.file.Truncate(s.size)
	s.torn = err != nil
	return err
}

func (s *segment) checkpoint(c Checkpoint, key signer) error {
	fields := s.encodeCheckpoint(c, key)
	if _, err := s.write(fields, []int{len(fields)}); err != nil {
		return err
	}
	s.signed = s.chain.last.line
	return nil
}

func (s *segment) encodeCheckpoint(c Checkpoint, key signer) []byte {
	c.Hash, c.Key = hex.EncodeToString(s.chain.hash.Sum(nil)), Fingerprint(key.public)
	fields := (&Note{Type: TypeCheckpoint, Checkpoint: &c}).encode()
	signature := ed25519.Sign(key.private, append([]byte(signingContext), fields...))
	return append(base64.StdEncoding.AppendEncode(append(fields, keySignature...), signature), '"')
}

// displaced reports whether the file is no longer where readers look for it.
func (s *segment) displaced() bool {
	_, err := os.Stat(s.file.Name())
	return errors.Is(err, os.ErrNotExist)
}
