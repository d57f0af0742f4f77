package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	chunkBytes = 64 << 10
	// maxLineBytes bounds what a damaged file can make a reader hold. It is far
	// above the record of the largest import.
	maxLineBytes = 128 << 20
	// maxWindow lets a reader open segments that other tools compressed again.
	maxWindow = 32 << 20
)

var (
	errLineTooLong = errors.New("a record is longer than 128 MiB")
	// errStop ends a visit early, and is no failure.
	errStop = errors.New("stop reading")
)

// segmentFile reads the lines of a segment in either form.
type segmentFile struct {
	file namedFile
	// One of these two is set.
	plain io.ReaderAt
	zstd  *zstd.Decoder
	// frames spares the decoder a system call for each small field.
	frames *bufio.Reader
	// offset counts the bytes returned so far.
	offset int64
	buffer []byte
	// rest is read but not returned. After io.EOF it is the unfinished last line.
	rest []byte
}

var segmentDecoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(maxWindow))
	return decoder
}}

// open tries the plain file first, since it goes only once the other is whole.
func (f folder) open(s segmentID) (*segmentFile, error) {
	file, err := os.Open(f.path(s, plainExt))
	if err == nil {
		return &segmentFile{file: file, plain: file}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.Open(f.path(s, compressedExt))
	}
	if err != nil {
		return nil, err
	}
	return openCompressed(file)
}

func openCompressed(file namedFile) (*segmentFile, error) {
	opened := &segmentFile{file: file, frames: bufio.NewReaderSize(file, 64<<10)}
	opened.zstd, _ = segmentDecoders.Get().(*zstd.Decoder)
	return opened, opened.zstd.Reset(opened.frames)
}

func (s *segmentFile) close() {
	if s.zstd != nil && s.zstd.Reset(nil) == nil {
		segmentDecoders.Put(s.zstd)
	}
	_ = s.file.Close() // only read
}

// resume lets reading go on after io.EOF, in a file that may have grown by whole frames.
func (s *segmentFile) resume() error {
	if s.zstd == nil {
		return nil
	}
	return s.zstd.Reset(s.frames)
}

// next returns whole lines, valid until the next call, or io.EOF when there
// are no more for now.
func (s *segmentFile) next() ([]byte, error) {
	for {
		if len(s.rest) == len(s.buffer) {
			if len(s.rest) > maxLineBytes {
				return nil, errLineTooLong
			}
			s.buffer = make([]byte, max(chunkBytes, 2*len(s.rest)))
		}
		var n int
		var err error
		if s.zstd != nil {
			kept := copy(s.buffer, s.rest)
			n, err = s.zstd.Read(s.buffer[kept:])
			n += kept
		} else {
			// An unfinished line is read again: the writer may have cut it off since.
			n, err = s.plain.ReadAt(s.buffer, s.offset)
		}
		end := bytes.LastIndexByte(s.buffer[:n], '\n') + 1
		s.rest, s.offset = s.buffer[end:n], s.offset+int64(end)
		if end > 0 {
			return s.buffer[:end], nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// eachChunk calls visit with the remaining whole lines, many at a time, until it fails.
func (s *segmentFile) eachChunk(visit func(lines []byte) error) error {
	for {
		lines, err := s.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(lines)
		}
		if err != nil {
			return err
		}
	}
}

// eachLine calls visit for the remaining lines, without their newlines, until it fails.
func (s *segmentFile) eachLine(visit func(line []byte) error) error {
	return s.eachChunk(func(lines []byte) error {
		for line := range bytes.Lines(lines) {
			if err := visit(line[:len(line)-1]); err != nil {
				return err
			}
		}
		return nil
	})
}

// splitLine gives the text of a line's time and the fields after it, or nothing
// for a line of another shape.
func splitLine(line []byte) (stamp, fields []byte) {
	start := bytes.IndexByte(line, ',') + len(keyTime)
	if end := start + len(timeLayout); end < len(line) && line[end] == '"' {
		return line[start:end], line[end+1:]
	}
	return nil, nil
}

// typeOf takes whatever is not plainly a note for a decision.
func typeOf(line []byte) Type {
	_, fields := splitLine(line)
	if name, ok := bytes.CutPrefix(fields, []byte(keyType+`"`)); ok {
		name, _, _ = bytes.Cut(name, []byte(`"`))
		return Type(name)
	}
	return TypeDecision
}

// plainlyAllowed reports whether the fields are those of a request that went through.
func plainlyAllowed(fields []byte) bool { return bytes.HasPrefix(fields, []byte(keyAllow+"true")) }
