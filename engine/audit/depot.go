package audit

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// Depot keeps a copy of each log of a fleet, as files that only grow. They have
// the names that they have in the log's folder. Every call ends by itself when
// the depot does not answer.
type Depot interface {
	// Logs names the logs, in order.
	Logs(ctx context.Context) ([]string, error)
	// Register adds a log if it is new, and returns how many pieces it was ever given.
	Register(ctx context.Context, log string) (pieces int64, err error)
	// Append adds content to a file as the log's piece of that number, and fails
	// unless that is the next number.
	Append(ctx context.Context, log string, piece int64, name string, content []byte) error
	// Files names the files directly in a folder, or in "", that do not sort before from.
	Files(ctx context.Context, log, folder, from string) ([]string, error)
	// Read returns some of a file's whole pieces after a position, with that of
	// the last. It returns nothing at the end, and for a missing file. It fails
	// if a restore has taken the position away.
	Read(ctx context.Context, log, name string, after int64) (content []byte, last int64, err error)
	// Remove deletes a file, if it exists.
	Remove(ctx context.Context, log, name string) error
}

// ErrDepot marks a failure to reach the depot, which says nothing about a log.
var ErrDepot = errors.New("the fleet's audit log cannot be read")

// keysFolder exists only in a depot. Each file there is named by a public key in hex.
const keysFolder = "keys"

// shippedLog is a log's copy in a depot, where every segment is compressed.
type shippedLog struct {
	depot Depot
	name  string
}

func (l shippedLog) String() string { return l.name }

func (l shippedLog) files(folder, from string) ([]string, error) {
	names, err := l.depot.Files(context.Background(), l.name, folder, from)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDepot, err)
	}
	return names, nil
}

func (l shippedLog) segments() (all, plain []segmentID, err error) {
	all, err = l.segmentsFrom(0)
	return all, nil, err
}

func (l shippedLog) continues(id segmentID) (bool, error) {
	later, err := l.segmentsFrom(id.number + 1)
	return len(later) > 0, err
}

func (l shippedLog) segmentsFrom(number uint32) (all []segmentID, err error) {
	names, err := l.files("", fmt.Sprintf("%08d", number))
	for _, name := range names {
		if id, ok := parseSegmentID(strings.TrimSuffix(name, compressedExt)); ok && name == segmentName(id) && id.number >= number {
			all = append(all, id)
		}
	}
	slices.SortFunc(all, compareSegments)
	return all, err
}

func segmentName(id segmentID) string { return id.String() + compressedExt }

func (l shippedLog) open(id segmentID) (*segmentFile, error) {
	file, err := l.openFile(segmentName(id))
	if err != nil {
		return nil, err
	}
	return openCompressed(file)
}

func (l shippedLog) openFile(name string) (namedFile, error) {
	file := &shippedFile{log: l, name: name}
	if err := file.fetch(); errors.Is(err, io.EOF) {
		return nil, &fs.PathError{Op: "open", Path: file.Name(), Err: fs.ErrNotExist}
	} else if err != nil {
		return nil, err
	}
	return file, nil
}

// keys returns the public keys that the node says it has signed with.
func (l shippedLog) keys() (keys []ed25519.PublicKey, err error) {
	names, err := l.files(keysFolder, "")
	for _, name := range names {
		if key, err := hex.DecodeString(name); err == nil && len(key) == ed25519.PublicKeySize {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// shippedFile can be read on after io.EOF, once it has grown.
type shippedFile struct {
	log     shippedLog
	name    string
	last    int64
	fetched bytes.Reader
}

func (f *shippedFile) Name() string { return f.log.name + "/" + f.name }

func (f *shippedFile) Close() error { return nil }

func (f *shippedFile) Read(p []byte) (int, error) {
	for f.fetched.Len() == 0 {
		if err := f.fetch(); err != nil {
			return 0, err
		}
	}
	return f.fetched.Read(p)
}

func (f *shippedFile) fetch() error {
	content, last, err := f.log.depot.Read(context.Background(), f.log.name, f.name, f.last)
	if err != nil {
		// The cause is only text, so that no decoder takes a broken connection for the file's end.
		return &fs.PathError{Op: "read", Path: f.Name(), Err: fmt.Errorf("%w: %s", ErrDepot, err.Error())}
	}
	if last <= f.last {
		return io.EOF
	}
	f.last = last
	f.fetched.Reset(content)
	return nil
}
