package config

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
	"github.com/mqgate/mqgate/domain/source"
)

// Editor makes one change to one file of a configuration. The change is checked
// with all other files, and then replaces the file at once or not at all.
// Other editors wait until this one is closed.
type Editor struct {
	// Config is as [Inspect] gives it: at first before the change, then after it.
	Config *Config

	lock  *flock.Flock
	files []*file
}

const lockWait = 30 * time.Second

// OpenEditor locks and reads the configuration at path. The caller must close the editor.
func OpenEditor(ctx context.Context, path string) (*Editor, error) {
	// Every way to the file, through whatever links, leads to the same lock.
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, source.Position{File: path}.Errorf("%w", withoutPath(err))
	}
	lockPath := filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".lock")
	lock := flock.New(lockPath, flock.SetPermissions(0o644))
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another command has held %s for %v", lockPath, lockWait)
	} else if err != nil {
		return nil, fmt.Errorf("locking the configuration: %w", err)
	}
	before := &loader{skipSecrets: true}
	config, err := before.load(path)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Editor{Config: config, lock: lock, files: before.files}, nil
}

// Close lets the next editor in.
func (e *Editor) Close() error { return e.lock.Close() }

// find returns the entry of that name in the list at a path, and its file.
func (e *Editor) find(name string, path ...string) (*file, *document.Value) {
	for _, f := range e.files {
		list := f.document.Root
		for _, key := range path {
			list = list.Get(key)
		}
		if list == nil {
			continue
		}
		if i := slices.IndexFunc(list.Items, func(entry *document.Value) bool { return entry.Get("name").Text == name }); i >= 0 {
			return f, list.Items[i]
		}
	}
	return nil, nil
}

// choose returns the file that the user named, which may be new, or else the
// preferred one, or else the main one.
func (e *Editor) choose(name string, preferred *file) (*file, error) {
	if name == "" {
		return cmp.Or(preferred, e.files[0]), nil
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(e.files, func(f *file) bool { return f.path == path }); i >= 0 {
		return e.files[i], nil
	}
	empty, err := document.Parse(name, nil)
	return &file{name: name, path: path, document: empty}, err
}

// commit checks a file's new text, and stores it.
func (e *Editor) commit(f *file, text []byte) error {
	content, err := encodingOf(f.content).NewEncoder().Bytes(text)
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	after := &loader{skipSecrets: true, drafts: map[string][]byte{f.path: content}}
	config, err := after.load(e.Config.Path)
	if err != nil {
		return withoutPositions(after.faults)
	}
	if !slices.ContainsFunc(after.files, func(read *file) bool { return read.path == f.path }) {
		return fmt.Errorf("%s would never be read: no pattern in the include setting matches it", f.name)
	}
	// A person's editor takes no lock.
	if now, err := readFile(f.path); !bytes.Equal(now, f.content) || err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s was changed meanwhile: try again", f.name)
	}
	if err := replaceFile(f.path, content, e.files[0].path); err != nil {
		return fmt.Errorf("writing %s: %w", f.name, err)
	}
	e.Config, e.files = config, after.files
	return nil
}

// withoutPositions leaves out lines that exist only in a draft.
func withoutPositions(faults []error) error {
	causes := make([]error, len(faults))
	for i, fault := range faults {
		if causes[i] = fault; positionOf(fault).File != "" {
			causes[i] = errors.Unwrap(fault)
		}
	}
	return errors.Join(causes...)
}

// encodingOf returns what writes text back as [source.Text] found it.
func encodingOf(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}
