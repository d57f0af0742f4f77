package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
)

// ErrNotFound is returned for a record, version or moment that the log does not hold.
var ErrNotFound = errors.New("not in the audit log")

// Reader reads a log, also while a server writes it. It changes no file and is
// safe for concurrent use. It takes the files at their word: [Reader.Verify]
// is what proves them.
type Reader struct {
	dir     store
	digests digestCache
}

// NewReader reads the log in a folder.
func NewReader(dir string) *Reader { return &Reader{dir: folder(dir)} }

// Reader reads what the log writes.
func (l *Log) Reader() *Reader { return NewReader(l.options.Dir) }

// Records yields the matching records, oldest first. A record is valid until
// the next one; see [Record.Clone]. After an error about a damaged line or
// segment the caller may go on.
func (r *Reader) Records(ctx context.Context, filter Filter) iter.Seq2[*Record, error] {
	type found struct {
		segment segmentID
		lines   string
		err     error
	}
	return func(yield func(*Record, error) bool) {
		segments, err := r.segmentsFor(filter)
		if err != nil {
			yield(nil, err)
			return
		}
		stream := recordStream{matcher: newMatcher(filter), yield: yield}
		for f := range inOrder(ctx, segments, func(ctx context.Context, id segmentID, emit func(found)) {
			m := newMatcher(filter)
			var kept []byte
			if err := r.scan(ctx, id, m, func(lines []byte) {
				if kept = m.appendCandidates(kept[:0], lines); len(kept) > 0 {
					emit(found{segment: id, lines: string(kept)})
				}
			}); err != nil {
				emit(found{err: err})
			}
		}) {
			if f.err != nil && !yield(nil, f.err) || !stream.send(f.segment, f.lines) {
				return
			}
		}
		if ctx.Err() != nil {
			yield(nil, ctx.Err())
		}
	}
}

func (m *matcher) appendCandidates(b, lines []byte) []byte {
	m.candidates(lines, func(line []byte) { b = append(append(b, line...), '\n') })
	return b
}

// recordStream turns candidates into an iterator's records.
type recordStream struct {
	matcher *matcher
	decoder Decoder
	record  Record
	yield   func(*Record, error) bool
}

func (s *recordStream) send(segment segmentID, lines string) bool {
	for line := range strings.Lines(lines) {
		if err := s.decoder.Decode(line[:len(line)-1], &s.record); err != nil {
			if !s.yield(nil, damagedLine(segment, line)) {
				return false
			}
		} else if s.matcher.matches(&s.record) && !s.yield(&s.record, nil) {
			return false
		}
	}
	return true
}

func damagedLine(segment segmentID, line string) error {
	return fmt.Errorf("segment %s: the line that starts %.48q is %w", segment, line, errDamaged)
}

// Newest returns the last matching records, newest first. For the page after,
// set Through to the id of the last one and drop the first.
func (r *Reader) Newest(ctx context.Context, filter Filter, limit int) ([]*Record, error) {
	segments, err := r.segmentsFor(filter)
	if err != nil || limit <= 0 {
		return nil, err
	}
	slices.Reverse(segments)
	var records []*Record
	var decoder Decoder
	err = gather(ctx, segments, func(ctx context.Context, id segmentID) ([][]byte, error) {
		newest := lineRing{size: limit}
		err := r.eachMatch(ctx, id, filter, newest.add)
		return newest.lines(), err
	}, func(lines [][]byte) error {
		for _, line := range slices.Backward(lines) {
			record := new(Record)
			if decoder.Decode(string(line), record) != nil {
				return damagedLine(record.ID.segment, string(line))
			}
			if records = append(records, record); len(records) == limit {
				return errStop
			}
		}
		return nil
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return records, err
}

// Find returns the record with an id, of whatever type.
func (r *Reader) Find(ctx context.Context, id ID) (*Record, error) {
	for record, err := range r.Records(ctx, Filter{Types: Types(), ID: id, Through: id}) {
		if err != nil || record.ID == id {
			return record, err
		}
	}
	return nil, fmt.Errorf("record %s is %w", id, ErrNotFound)
}

// End returns the id of the last record so far.
func (r *Reader) End(ctx context.Context) (ID, error) {
	last, err := r.Newest(ctx, Filter{Types: Types()}, 1)
	if len(last) == 0 {
		return ID{}, err
	}
	return last[0].ID, nil
}

// segmentsFor lists the segments within the filter's bounds of place.
func (r *Reader) segmentsFor(f Filter) ([]segmentID, error) {
	segments, _, err := r.dir.segments()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no audit log in %s", r.dir)
	}
	first := max(f.After.segment.number, f.ID.segment.number)
	return slices.DeleteFunc(segments, func(s segmentID) bool {
		return s.number < first || !f.Through.IsZero() && s.number > f.Through.segment.number
	}), err
}

// scan passes on a segment's lines, unless its index rules out a match.
func (r *Reader) scan(ctx context.Context, id segmentID, m *matcher, visit func(lines []byte)) error {
	if r.rulesOut(id, m) {
		return nil
	}
	file, err := r.dir.open(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // expired since it was listed
	}
	if err != nil {
		return err
	}
	defer file.close()
	return inFile(file, file.eachChunk(func(lines []byte) error {
		if err := checkFormat(file, lines); err != nil {
			return err
		}
		visit(lines)
		return ctx.Err()
	}))
}

// eachMatch calls visit for a segment's matching lines, decoding no more than it must.
func (r *Reader) eachMatch(ctx context.Context, id segmentID, filter Filter, visit func(line []byte)) error {
	m, decoder := newMatcher(filter), Decoder{limit: fewParts}
	var record Record
	var damage error
	err := r.scan(ctx, id, m, func(lines []byte) {
		m.candidates(lines, func(line []byte) {
			if !m.needsRecord() {
				visit(line)
			} else if decoder.Decode(string(line), &record) != nil {
				damage = damagedLine(id, string(line))
			} else if m.matches(&record) {
				visit(line)
			}
		})
	})
	return errors.Join(err, damage)
}

// checkFormat refuses a newer format, if lines are the first of the file.
func checkFormat(file *segmentFile, lines []byte) error {
	if file.offset == int64(len(lines)) {
		if _, err := parseHeader(lines[:bytes.IndexByte(lines, '\n')]); errors.Is(err, ErrNewerFormat) {
			return err
		}
	}
	return nil
}

func inFile(file *segmentFile, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", file.file.Name(), err)
}
