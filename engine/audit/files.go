package audit

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	plainExt      = ".ndjson"
	compressedExt = ".ndjson.zst"
	partialExt    = ".partial"

	chunkBytes = 256 << 10
	// maxLineBytes bounds what a damaged file can make a reader hold. It is far
	// above the record of the largest import.
	maxLineBytes = 128 << 20
	// maxWindow lets a reader open segments that other tools compressed again.
	maxWindow = 32 << 20
)

var errLineTooLong = errors.New("a record is longer than 128 MiB")

// folder is the directory that holds one node's log.
type folder string

func (f folder) path(s segmentID, ext string) string { return filepath.Join(string(f), s.String()+ext) }

// segments lists the segments in order. plain holds those not yet compressed.
func (f folder) segments() (all, plain []segmentID, err error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		name, isPlain := strings.CutSuffix(entry.Name(), plainExt)
		name, isCompressed := strings.CutSuffix(name, compressedExt)
		if s, ok := parseSegmentID(name); ok && isPlain != isCompressed && s.String() == name {
			all = append(all, s)
			if isPlain {
				plain = append(plain, s)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b segmentID) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(all), plain, err
}

// segmentFile reads the lines of a segment in either form.
type segmentFile struct {
	file *os.File
	zstd *zstd.Decoder // nil for a plain file
	// buffer[start:end] is read but not yet returned.
	buffer     []byte
	start, end int
}

var segmentDecoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(maxWindow))
	return decoder
}}

// open tries the plain file first, since it goes only once the other is whole.
func (f folder) open(s segmentID) (*segmentFile, error) {
	file, err := os.Open(f.path(s, plainExt))
	if err == nil {
		return &segmentFile{file: file}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.Open(f.path(s, compressedExt))
	}
	if err != nil {
		return nil, err
	}
	opened := &segmentFile{file: file}
	opened.zstd, _ = segmentDecoders.Get().(*zstd.Decoder)
	return opened, opened.zstd.Reset(file)
}

func (s *segmentFile) name() string { return filepath.Base(s.file.Name()) }

func (s *segmentFile) close() {
	if s.zstd != nil && s.zstd.Reset(nil) == nil {
		segmentDecoders.Put(s.zstd)
	}
	_ = s.file.Close() // only read
}

// next returns whole lines, valid until the next call, or io.EOF after the last.
func (s *segmentFile) next() ([]byte, error) {
	var source io.Reader = s.file
	if s.zstd != nil {
		source = s.zstd
	}
	s.start, s.end = 0, copy(s.buffer, s.rest())
	for {
		if s.end == len(s.buffer) {
			if s.end > maxLineBytes {
				return nil, errLineTooLong
			}
			s.buffer = append(s.buffer, make([]byte, max(chunkBytes, s.end/2))...)
		}
		n, err := source.Read(s.buffer[s.end:])
		s.end += n
		if i := bytes.LastIndexByte(s.buffer[s.end-n:s.end], '\n'); i >= 0 {
			s.start = s.end - n + i + 1
			return s.buffer[:s.start], nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// rest is, after io.EOF, the unfinished line at the end of the file.
func (s *segmentFile) rest() []byte { return s.buffer[s.start:s.end] }

// eachLine calls visit for the remaining lines, without their newlines, until it fails.
func (s *segmentFile) eachLine(visit func(line []byte) error) error {
	for {
		chunk, err := s.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for line := range bytes.Lines(chunk) {
			if err := visit(line[:len(line)-1]); err != nil {
				return err
			}
		}
	}
}

// writeFile makes a file appear whole and durable, or not at all.
func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path+partialExt, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the next attempt overwrites it anyway
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func writeBytes(path string, content []byte) error {
	return writeFile(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
