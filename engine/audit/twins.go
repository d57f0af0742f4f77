package audit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
)

// checkTwins compares each plain segment, which is what was verified, with any
// compressed one beside it, which other tools may read instead. A crash while
// compressing leaves both.
func (v *verification) checkTwins(dir folder, plain []segmentID) error {
	for _, id := range plain {
		same, err := dir.sameInBothForms(id)
		switch _, unreadable := errors.AsType[*fs.PathError](err); {
		case errors.Is(err, fs.ErrNotExist):
		case unreadable:
			return err
		case !same:
			v.problem(id.String()+compressedExt, "the compressed segment is not the same as the plain one beside it")
		}
	}
	return nil
}

func (f folder) sameInBothForms(id segmentID) (bool, error) {
	file, err := os.Open(f.path(id, compressedExt))
	if err != nil {
		return false, err
	}
	compressed, err := openCompressed(file)
	defer compressed.close()
	if err != nil {
		return false, err
	}
	plain, err := os.Open(f.path(id, plainExt))
	if err != nil {
		return false, err
	}
	defer plain.Close()
	want, got := sha256.New(), sha256.New()
	size, err := io.Copy(want, plain)
	if err == nil {
		_, err = io.Copy(got, io.LimitReader(compressed.zstd, size+1))
	}
	return err == nil && bytes.Equal(want.Sum(nil), got.Sum(nil)), err
}
