package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
)

// ArchiveKind is a kind of thing that old decisions depend on.
type ArchiveKind string

// The kinds. Sets of names go through [Log.ArchiveNames].
const (
	ArchiveRevision  ArchiveKind = "revision"
	ArchiveDirectory ArchiveKind = "directory"
	ArchiveBundle    ArchiveKind = "bundle"
	archiveNames     ArchiveKind = "names"
)

const (
	archiveFolder = "archive"
	// maxRemembered bounds the memory of versions. Forgetting one costs a repeated note.
	maxRemembered = 1 << 11
	// maxArchiveBytes bounds what a damaged file can make a reader hold.
	maxArchiveBytes = 1 << 30
)

// archive is the writer's memory of what it stored.
type archive struct {
	mu    sync.Mutex
	noted map[archiveKey]bool
	// bases are the latest sets of names, newest last.
	bases []*nameSet
	// failing is whether the last file could not be stored. It is written under mu.
	failing atomic.Bool
	// files counts those written, each before its note.
	files atomic.Uint64
}

type archiveKey struct {
	kind    ArchiveKind
	version string
}

// Archive stores content durably, once for a version, and notes its hash in the chain.
func (l *Log) Archive(kind ArchiveKind, version string, content []byte) error {
	l.archive.mu.Lock()
	defer l.archive.mu.Unlock()
	if l.archive.noted[archiveKey{kind, version}] {
		return nil
	}
	_, err := l.store(kind, version, content)
	return err
}

// store needs l.archive.mu.
func (l *Log) store(kind ArchiveKind, version string, content []byte) (hash string, err error) {
	sum := sha256.Sum256(content)
	hash = hex.EncodeToString(sum[:])
	if copyArchived(io.Discard, l.dir, hash) != nil {
		err = writeCompressed(l.dir.archivePath(hash), func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		})
		l.archive.files.Add(1)
	}
	if l.noteArchiveHealth(err); err == nil {
		err = l.appendSigned(&Note{Type: TypeArchive, Archive: &Archived{kind, version, hash}})
	}
	if err != nil {
		return "", fmt.Errorf("archive %s %s: %w", kind, version, err)
	}
	if l.archive.noted == nil || len(l.archive.noted) >= maxRemembered {
		l.archive.noted = map[archiveKey]bool{}
	}
	l.archive.noted[archiveKey{kind, version}] = true
	return hash, nil
}

// noteArchiveHealth counts each failure, and logs when storing stops and starts working.
func (l *Log) noteArchiveHealth(err error) {
	switch failed := l.archive.failing.Swap(err != nil); {
	case err != nil && !failed:
		l.options.Logger.Error("the audit archive cannot be written, so changed lists and reloads are refused", "error", err)
	case err == nil && failed:
		l.options.Logger.Info("the audit archive can be written again")
	}
	if err != nil {
		l.failures.Add(1)
	}
}

func (f folder) archivePath(hash string) string {
	return filepath.Join(string(f), archiveName(hash))
}

func archiveName(hash string) string { return archiveFolder + "/" + filepath.Base(hash) + ".zst" }

// copyArchived writes an archived file's content, and fails unless it has the given hash.
func copyArchived(w io.Writer, from store, hash string) error {
	file, err := from.openFile(archiveName(hash))
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer content.Close()
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(w, digest), io.LimitReader(content, maxArchiveBytes)); err != nil {
		return fmt.Errorf("%s is damaged: %w", file.Name(), err)
	}
	if hex.EncodeToString(digest.Sum(nil)) != hash {
		return fmt.Errorf("%s does not have the hash that the log noted", file.Name())
	}
	return nil
}
