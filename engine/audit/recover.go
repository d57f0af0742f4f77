package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// remains is what an earlier run left in its last segment.
type remains struct {
	segment
	closed, compressed bool
	// damage is the first thing wrong that a crash does not explain.
	damage error
	// hole is set when the file goes on after size, past blocks that were never written.
	hole bool
}

// closeLastSegment returns where the log ends, closing its last segment first
// if a crash left it open. Damage is left in place for verification to find:
// it neither stops the server nor gets painted over.
func (l *Log) closeLastSegment() (Head, error) {
	segments, _, err := l.dir.segments()
	if err != nil || len(segments) == 0 {
		return Head{}, err
	}
	id := segments[len(segments)-1]
	last, err := l.dir.readRemains(id)
	if err != nil {
		return Head{}, fmt.Errorf("segment %s: %w", id, err)
	}
	if last.damage != nil {
		l.options.Logger.Error("the last audit segment is damaged: run `mqgate audit verify`", "segment", id.String(), "error", last.damage)
	}
	if last.compressed || last.closed && !last.hole || last.size == 0 {
		// Even an emptied segment keeps its number.
		last.chain.last.line = max(last.chain.last.line, 1)
		return last.chain.head(), nil
	}
	recovery, err := last.close(l.dir, id, l.keeper.key)
	if err != nil {
		return Head{}, err
	}
	l.options.Logger.Warn("the audit log was not closed properly and has been mended",
		"segment", id.String(), "unsigned_records", recovery.Unsigned, "torn_bytes", recovery.TornBytes)
	return last.chain.head(), nil
}

func (f folder) readRemains(id segmentID) (*remains, error) {
	file, err := f.open(id)
	if err != nil {
		return nil, err
	}
	defer file.close()
	r := &remains{segment: segment{chain: newChain(id)}, compressed: file.zstd != nil}
	switch err := file.eachLine(r.add); {
	case err == nil || errors.Is(err, errStop):
	case r.compressed && !errors.Is(err, ErrNewerFormat):
		r.damage = err
	default:
		return nil, err
	}
	return r, nil
}

func (r *remains) add(line []byte) error {
	if r.size == 0 {
		if _, r.damage = parseHeader(line); errors.Is(r.damage, ErrNewerFormat) {
			return r.damage
		}
	} else if r.hole = !r.closed && bytes.IndexByte(line, 0) >= 0; r.hole {
		return errStop
	}
	if !r.chain.follow(line) && r.damage == nil {
		r.damage = fmt.Errorf("the chain breaks at line %d", r.chain.last.line)
	}
	r.size += int64(len(line)) + 1
	r.closed = false
	if typeOf(line) == TypeCheckpoint {
		note, err := parseNote(line)
		r.signed, r.closed = r.chain.last.line, err == nil && note.Checkpoint.Closed
	}
	return nil
}

func (r *remains) close(f folder, id segmentID, key signer) (recovery Recovery, err error) {
	if r.file, err = os.OpenFile(f.path(id, plainExt), os.O_RDWR, 0); err != nil {
		return recovery, err
	}
	defer func() { err = errors.Join(err, r.file.Sync(), r.file.Close()) }()
	end, err := r.file.Seek(0, io.SeekEnd)
	if err != nil {
		return recovery, err
	}
	recovery = Recovery{Unsigned: int(r.chain.last.line - r.signed), TornBytes: end - r.size}
	if r.hole {
		// Whole records may lie beyond the hole. They cannot be chained, but they are evidence.
		err := writeFile(f.path(id, tornExt), func(w io.Writer) error {
			_, err := io.Copy(w, io.NewSectionReader(r.file, r.size, recovery.TornBytes))
			return err
		})
		if err != nil {
			return recovery, err
		}
	}
	r.torn = true
	return recovery, r.checkpoint(Checkpoint{Closed: true, Recovery: &recovery}, key)
}

// removePartialFiles removes what writeFile had not finished at a crash.
func (f folder) removePartialFiles() error {
	for _, sub := range []string{"", archiveFolder, indexFolder} {
		dir := filepath.Join(string(f), sub)
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == partialExt {
				err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
