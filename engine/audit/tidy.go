package audit

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

const indexFolder = "index"

// tidyEvery is how often failed compressions are retried and retention is applied.
const tidyEvery = time.Minute

func (l *Log) tidy(ctx context.Context) {
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.segmentClosed:
		}
		if err := l.compressClosed(ctx); err != nil {
			l.options.Logger.Error("a closed audit segment cannot be compressed yet", "error", err)
		}
	}
}

func (l *Log) compressClosed(ctx context.Context) error {
	all, plain, err := l.dir.segments()
	for _, id := range plain {
		if id != all[len(all)-1] && ctx.Err() == nil {
			err = errors.Join(err, l.dir.compressSegment(id))
		}
	}
	return err
}

func (f folder) compressSegment(id segmentID) error {
	file, err := os.Open(f.path(id, plainExt))
	if err != nil {
		return err
	}
	defer file.Close()
	err = writeFile(f.path(id, compressedExt), func(w io.Writer) error {
		_, err := compress(w, file)
		return err
	})
	if err != nil {
		return err
	}
	return os.Remove(file.Name())
}

var encoders = sync.Pool{New: func() any {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	return encoder
}}

func compress(w io.Writer, r io.Reader) (int64, error) {
	encoder, _ := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	encoder.Reset(w)
	n, err := encoder.ReadFrom(r)
	return n, errors.Join(err, encoder.Close())
}
