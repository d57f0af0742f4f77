package audit

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// maxPieceBytes bounds a piece of a segment, and so what a reader fetches at once.
const maxPieceBytes = 16 << 20

// findProgress asks the depot what it holds, and checks that the log goes on from there.
func (s *Shipper) findProgress(ctx context.Context) (err error) {
	p := &progress{files: map[string]bool{}, archived: math.MaxUint64}
	// The count comes first: if a piece arrives after it, the next one is refused.
	if p.pieces, err = s.copy.depot.Register(ctx, s.copy.name); err != nil {
		return err
	}
	segments, _, err := s.copy.segments()
	if err != nil {
		return err
	}
	if len(segments) > 0 {
		p.segment = segments[len(segments)-1]
		if p.size, err = s.compare(p.segment); err != nil {
			return err
		}
	}
	for folder, from := range map[string]string{archiveFolder: "", keysFolder: "", indexFolder: p.segment.String()} {
		names, err := s.copy.files(folder, from)
		if err != nil {
			return err
		}
		for _, name := range names {
			p.files[folder+"/"+name] = true
		}
	}
	s.current = p
	s.log.shipping.shipped.Store(max(p.segment.number, 1) - 1)
	return nil
}

// compare returns the size of a shipped segment, which must be how the folder's begins.
func (s *Shipper) compare(id segmentID) (size int64, err error) {
	own, err := s.log.dir.open(id)
	if errors.Is(err, fs.ErrNotExist) {
		if segments, _, _ := s.log.dir.segments(); len(segments) > 0 && segments[0].number > id.number {
			return 0, nil // It has expired, and the depot is from a backup.
		}
		return 0, s.diverged(id)
	} else if err != nil {
		return 0, err
	}
	defer own.close()
	shipped, err := s.copy.open(id)
	if err != nil {
		return 0, err
	}
	defer shipped.close()
	content, err := own.contentFrom(0)
	if err == nil {
		size, err = io.Copy(&comparer{with: content}, shipped.zstd)
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
		return 0, s.diverged(id)
	}
	return size, err
}

// comparer fails unless it is given what a reader holds.
type comparer struct {
	with io.Reader
	read []byte
}

func (c *comparer) Write(content []byte) (int, error) {
	c.read = slices.Grow(c.read[:0], len(content))[:len(content)]
	n, err := io.ReadFull(c.with, c.read)
	if err == nil && !bytes.Equal(c.read, content) {
		err = errDiverged
	}
	return n, err
}

// contentFrom reads a segment that was just opened as bytes instead of lines.
func (s *segmentFile) contentFrom(offset int64) (io.Reader, error) {
	if s.zstd == nil {
		return io.NewSectionReader(s.plain, offset, math.MaxInt64-offset), nil
	}
	_, err := io.CopyN(io.Discard, s.zstd, offset)
	return s.zstd, err
}

// shipPacked sends a closed segment's compressed file as it is, if the depot has none of it.
func (s *Shipper) shipPacked(ctx context.Context, id segmentID) (sent bool, err error) {
	path := s.log.dir.path(id, compressedExt)
	if info, _ := os.Stat(path); info == nil || info.Size() > maxPieceBytes || s.current.segment == id {
		return false, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	s.current.segment, s.current.size = id, math.MaxInt64
	return true, s.append(ctx, segmentName(id), content)
}

// runBuffers are kept from one run of lines to the next.
type runBuffers struct {
	chunk, piece []byte
}

// shipLines compresses and sends what the depot lacks of a segment's first bytes.
func (s *Shipper) shipLines(ctx context.Context, id segmentID, end int64) error {
	p := s.current
	if p.segment != id {
		p.segment, p.size = id, 0
	}
	if p.size >= end {
		return nil
	}
	file, err := s.log.dir.open(id)
	if err != nil {
		return err
	}
	defer file.close()
	content, err := file.contentFrom(p.size)
	if err != nil {
		return inFile(file, err)
	}
	for content = io.LimitReader(content, end-p.size); ; {
		size, err := s.buffers.compress(content)
		if err != nil || size == 0 {
			return inFile(file, err)
		}
		if err := s.append(ctx, segmentName(id), s.buffers.piece); err != nil {
			return err
		}
		p.size += size
	}
}

// compress makes the next piece, of whole frames, and returns how much it has read.
func (b *runBuffers) compress(content io.Reader) (size int64, err error) {
	encoder, _ := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	b.chunk, b.piece = slices.Grow(b.chunk[:0], chunkBytes)[:chunkBytes], b.piece[:0]
	for err == nil && size < maxPieceBytes {
		var n int
		if n, err = io.ReadFull(content, b.chunk); n > 0 {
			b.piece, size = encoder.EncodeAll(b.chunk[:n], b.piece), size+int64(n)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return size, err
}

func (s *Shipper) shipArchive(ctx context.Context) error {
	written := s.log.archive.files.Load()
	if written == s.current.archived {
		return nil
	}
	entries, err := os.ReadDir(filepath.Join(string(s.log.dir), archiveFolder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := archiveFolder + "/" + entry.Name()
		if s.current.files[name] || !strings.HasSuffix(name, ".zst") {
			continue
		}
		content, err := readFile(s.log.dir, name)
		if err == nil {
			err = s.append(ctx, name, content)
		}
		if err != nil {
			return err
		}
		s.current.files[name] = true
	}
	s.current.archived = written
	return nil
}

func (s *Shipper) shipKeys(ctx context.Context, inUse ed25519.PublicKey) error {
	if inUse.Equal(s.current.key) {
		return nil
	}
	earlier, _ := LocalPublicKeys(s.log.options.KeyPath()) // Verification names a key that is missing.
	for _, key := range append(earlier, inUse) {
		if name := keysFolder + "/" + hex.EncodeToString(key); !s.current.files[name] {
			if err := s.append(ctx, name, key); err != nil {
				return err
			}
			s.current.files[name] = true
		}
	}
	s.current.key = inUse
	return nil
}
