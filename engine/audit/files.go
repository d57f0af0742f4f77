package audit

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	plainExt      = ".ndjson"
	compressedExt = ".ndjson.zst"
	tornExt       = ".torn"
	partialExt    = ".partial"
)

// store is where a reader finds one node's log: its folder, or its copy in a depot.
type store interface {
	// segments lists the segments in order. plain holds those not yet compressed.
	segments() (all, plain []segmentID, err error)
	// continues reports whether a later segment exists.
	continues(segmentID) (bool, error)
	open(segmentID) (*segmentFile, error)
	// openFile takes a path within the log's folder.
	openFile(name string) (namedFile, error)
}

type namedFile interface {
	io.ReadCloser
	Name() string
}

func readFile(s store, name string) ([]byte, error) {
	file, err := s.openFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// folder is the directory that holds one node's log.
type folder string

func (f folder) openFile(name string) (namedFile, error) {
	return os.Open(filepath.Join(string(f), name))
}

func (f folder) continues(id segmentID) (bool, error) {
	all, _, err := f.list()
	return slices.ContainsFunc(all, func(s segmentID) bool { return s.number > id.number }), err
}

func (f folder) path(s segmentID, ext string) string { return filepath.Join(string(f), s.String()+ext) }

func (f folder) segments() (all, plain []segmentID, err error) {
	if all, plain, err = f.list(); err != nil || len(all) == 0 {
		return nil, nil, err
	}
	// A listing can miss a segment that is compressed meanwhile, but two cannot.
	again, _, err := f.list()
	last := slices.MaxFunc(all, compareSegments)
	all = append(all, slices.DeleteFunc(again, func(s segmentID) bool { return s.number > last.number })...)
	slices.SortFunc(all, compareSegments)
	return slices.Compact(all), plain, err
}

func (f folder) list() (all, plain []segmentID, err error) {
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
	return all, plain, err
}

func compareSegments(a, b segmentID) int {
	return cmp.Or(cmp.Compare(a.number, b.number), bytes.Compare(a.nonce[:], b.nonce[:]))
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
