package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// tidyEvery is how often failed compressions are retried and retention is applied.
	tidyEvery = time.Minute
	// packTurn is how long compression keeps a processor. Go would let it have
	// 10 ms, which a request would wait for each time that it yields.
	packTurn = time.Millisecond
)

// tidy compresses, indexes and expires closed segments. Reading a segment back
// costs one copy from the page cache, and keeps all this off the requests' path.
func (l *Log) tidy(ctx context.Context) {
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	var done segmentID
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.segmentClosed:
		}
		if err := l.expire(ctx, time.Now()); err != nil && ctx.Err() == nil {
			l.options.Logger.Error("old audit segments cannot be deleted yet", "error", err)
		}
		if err := l.dir.packClosed(ctx, &done); err != nil && ctx.Err() == nil {
			l.options.Logger.Error("a closed audit segment cannot be compressed or indexed yet", "error", err)
		}
		l.shipping.packed.Store(done.number)
	}
}

// packClosed packs the closed segments that need it. Indexes are looked at only
// after the segment done, which it moves on.
func (f folder) packClosed(ctx context.Context, done *segmentID) error {
	all, plain, err := f.segments()
	if len(all) < 2 {
		return err
	}
	for _, id := range all[:len(all)-1] {
		needed := slices.Contains(plain, id)
		if !needed && id.number > done.number {
			index, _ := readIndex(f, id)
			needed = index == nil
		}
		if needed {
			err = errors.Join(err, f.pack(ctx, id))
		}
	}
	*done = all[len(all)-2]
	return err
}

// pack indexes a closed segment, and compresses it if it is plain.
func (f folder) pack(ctx context.Context, id segmentID) error {
	file, err := f.open(id)
	if err != nil {
		return err
	}
	defer file.close()
	digester := newDigester()
	copyLines := func(w io.Writer) error {
		yielded := time.Now()
		err := file.eachChunk(func(lines []byte) error {
			if time.Since(yielded) > packTurn {
				runtime.Gosched()
				yielded = time.Now()
			}
			for line := range bytes.Lines(lines) {
				digester.add(line[:len(line)-1])
			}
			_, err := w.Write(lines)
			return errors.Join(err, ctx.Err(), checkFormat(file, lines))
		})
		if err == nil && (len(file.rest) > 0 || file.offset == 0) {
			_, err = w.Write(file.rest) // damage is evidence, and stays
		}
		return inFile(file, err)
	}
	if file.zstd != nil {
		err = copyLines(io.Discard)
	} else if err = writeCompressed(f.path(id, compressedExt), copyLines); err == nil {
		err = os.Remove(file.file.Name())
	}
	if err != nil {
		return err
	}
	return writeBytes(f.indexPath(id), digester.finish().encode())
}

var encoders = sync.Pool{New: func() any {
	encoder, _ := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(chunkBytes), zstd.WithZeroFrames(true))
	return encoder
}}

func writeCompressed(path string, write func(io.Writer) error) error {
	return writeFile(path, func(w io.Writer) error {
		encoder, _ := encoders.Get().(*zstd.Encoder)
		defer encoders.Put(encoder)
		out := bufio.NewWriterSize(w, chunkBytes)
		return errors.Join(write(&frameWriter{out: out, encoder: encoder}), out.Flush())
	})
}

// frameWriter makes a zstd frame of each write. Frames of a chunk's size are
// as small as one stream, and cheaper: their history is never copied.
type frameWriter struct {
	out     io.Writer
	encoder *zstd.Encoder
	frame   []byte
}

func (w *frameWriter) Write(content []byte) (int, error) {
	w.frame = w.encoder.EncodeAll(content, w.frame[:0])
	if _, err := w.out.Write(w.frame); err != nil {
		return 0, err
	}
	return len(content), nil
}
