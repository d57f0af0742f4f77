package audit

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
)

// VerifyOptions say what a verification trusts.
type VerifyOptions struct {
	// Keys are the public keys that may have signed checkpoints.
	Keys []ed25519.PublicKey
	// Heads were kept elsewhere. The log must still hold each.
	Heads []Head
	// Progress, if set, is told how many of the segments are done.
	Progress func(done, total int64)
}

// Report is the result of a verification. The log is whole if it has no Problems.
type Report struct {
	Problems  []Problem `json:"problems"`
	Segments  int       `json:"segments"`
	Records   int       `json:"records"`
	Decisions int       `json:"decisions"`
	Archived  int       `json:"archived_files"`
	// Head is the last checkpoint that is sound, and Unsigned counts the records after it.
	Head     Head `json:"head,omitzero"`
	Unsigned int  `json:"unsigned_records"`
	// Closed is whether the log ends as a server that was stopped leaves it.
	Closed     bool        `json:"closed"`
	Keys       []KeyUse    `json:"keys"`
	Recoveries []Recovered `json:"recoveries,omitempty"`
	// DeletedThrough is the last record that retention deleted.
	DeletedThrough ID `json:"deleted_through,omitzero"`
	// ExpiredHeads are given heads that cannot be checked, since retention deleted their records.
	ExpiredHeads []Head `json:"expired_heads,omitempty"`
}

// Problem is a place where the log is not what was written.
type Problem struct {
	// File is relative to the log's folder. Line and ID are zero when all of it is meant.
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	ID      ID     `json:"id,omitzero"`
	Message string `json:"message"`
}

// KeyUse is a run of checkpoints that one key signed.
type KeyUse struct {
	Key   string `json:"key"`
	First ID     `json:"first"`
	Last  ID     `json:"last"`
}

// Recovered is a crash that the log was mended after.
type Recovered struct {
	ID ID `json:"id"`
	Recovery
}

// Verify checks every record, checkpoint, index and archived file. An error
// means that it could not, and says nothing about the log.
func (r *Reader) Verify(ctx context.Context, options VerifyOptions) (*Report, error) {
	if len(options.Keys) == 0 {
		return nil, errors.New("no public key to verify the audit log with")
	}
	for {
		segments, plain, err := r.dir.segments()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		v := verification{dir: r.dir, options: &options, report: Report{Problems: []Problem{}, Keys: []KeyUse{}}, archived: map[string]bool{}}
		if err := v.run(ctx, segments); err != nil {
			return nil, err
		}
		if dir, own := r.dir.(folder); own {
			if err := v.checkTwins(dir, plain); err != nil {
				return nil, err
			}
		}
		now, _, _ := r.dir.segments() // if it fails now, the findings stand
		if len(segments) > 0 && len(now) > 0 {
			if len(v.report.Problems) > 0 && now[0].number > segments[0].number {
				continue // retention was at work meanwhile
			}
			// In its own folder, a segment is compressed only after the next one has begun.
			_, own := r.dir.(folder)
			if last := segments[len(segments)-1]; own && last == now[len(now)-1] && !slices.Contains(plain, last) {
				v.problem(last.String()+compressedExt, "the segments after this one are missing")
			}
		}
		return &v.report, nil
	}
}

type verification struct {
	dir     store
	options *VerifyOptions
	report  Report

	first, last *segmentCheck
	deletions   []deletion
	heads       []Head
	archived    map[string]bool
	// failure says nothing about the log.
	failure error
}

func (v *verification) problem(file, format string, args ...any) {
	v.report.Problems = append(v.report.Problems, Problem{File: file, Message: fmt.Sprintf(format, args...)})
}

func (v *verification) run(ctx context.Context, segments []segmentID) error {
	if len(segments) == 0 {
		v.problem(".", "%s holds no segment: the log was removed, or no server has run with this configuration", v.dir)
		return nil
	}
	keys := map[string]ed25519.PublicKey{}
	for _, key := range v.options.Keys {
		keys[Fingerprint(key)] = key
	}
	err := gather(ctx, segments, func(ctx context.Context, id segmentID) (*segmentCheck, error) {
		return checkSegment(ctx, v.dir, id, v.options, keys)
	}, func(c *segmentCheck) error {
		v.add(c)
		if v.options.Progress != nil {
			v.options.Progress(int64(v.report.Segments), int64(len(segments)))
		}
		return v.failure
	})
	if err != nil {
		return err
	}
	v.report.Closed = v.last.closed
	if v.last.problem == nil {
		v.report.Unsigned = int(v.last.chain.last.line - v.last.signed.ID.line)
	}
	v.checkStart()
	v.checkHeads()
	return nil
}

func (v *verification) add(c *segmentCheck) {
	if v.first == nil {
		v.first = c
	} else {
		v.checkLink(v.last, c)
	}
	report := &v.report
	v.last = c
	report.Segments++
	report.Records += int(c.chain.last.line)
	if c.problem != nil {
		report.Problems = append(report.Problems, *c.problem)
	}
	if c.falseIndex {
		v.problem(filepath.Join(indexFolder, c.chain.last.segment.String()+".json"), "the index does not match its segment, and could hide records from a search")
	}
	if !c.signed.ID.IsZero() {
		report.Head = c.signed
	}
	for _, use := range c.signers {
		report.Keys = noteKeyUse(report.Keys, use)
	}
	report.Recoveries = append(report.Recoveries, c.recoveries...)
	v.heads = append(v.heads, c.heads...)
	for _, d := range c.deletions {
		if d.id.line < c.signed.ID.line {
			v.deletions = append(v.deletions, d)
		}
	}
	if c.digest != nil {
		report.Decisions += c.digest.Types[TypeDecision]
		v.checkArchived(c.digest.Archived)
	}
}

func (v *verification) checkLink(before, c *segmentCheck) {
	end, previous := before.chain.head(), c.header.Previous
	from, to := end.ID.segment.number+1, c.chain.last.segment.number-1
	switch {
	case from <= to:
		v.problem(c.file, "%s missing before this one", segmentRange(from, to))
	case before.problem != nil || c.begun.IsZero():
		// One end is unknown, and that is reported already.
	case previous.ID.segment != end.ID.segment:
		v.problem(c.file, "the segment does not follow %s: one of the two is from another log", before.file)
	case previous.ID.line > end.ID.line:
		_ = before.fail(end.ID.line+1, "the segment's end is cut off: it had %d records", previous.ID.line)
		v.report.Problems = append(v.report.Problems, *before.problem)
	case previous != end || !before.closed:
		v.problem(before.file, "the segment does not end where the next one says: it was rewritten")
	}
}

func segmentRange(from, to uint32) string {
	if from == to {
		return fmt.Sprintf("segment %d is", from)
	}
	return fmt.Sprintf("segments %d to %d are", from, to)
}

// checkStart demands a signed record of retention for whatever came before the first segment.
func (v *verification) checkStart() {
	first := v.first
	previous, number := first.header.Previous, first.chain.last.segment.number
	if number == 1 {
		return
	}
	from := uint32(1)
	for _, d := range slices.Backward(v.deletions) {
		switch through := d.Through.ID.segment.number; {
		case through < number-1:
			from = max(from, through+1)
		case through == number-1 && d.Through != previous:
			v.problem(first.file, "the segments that record %s deleted had been changed", d.id)
			return
		case !first.begun.Before(d.Before):
			v.problem(first.file, "record %s deleted segments that had not expired", d.id)
			return
		default: // also where a crash kept some that were to go
			v.report.DeletedThrough = previous.ID
			return
		}
	}
	v.problem(first.file, "%s missing before this one, and no signed record says that retention deleted them", segmentRange(from, number-1))
}

func (v *verification) checkHeads() {
	for _, head := range v.options.Heads {
		switch {
		case slices.Contains(v.heads, head), head == v.first.header.Previous:
		case head.ID.segment.number <= v.report.DeletedThrough.segment.number:
			v.report.ExpiredHeads = append(v.report.ExpiredHeads, head)
		default:
			v.report.Problems = append(v.report.Problems, Problem{
				File: head.ID.segment.String(), Line: int(head.ID.line), ID: head.ID,
				Message: "the log does not reach the given head: its tail was cut off, or it is another log",
			})
		}
	}
}

func (v *verification) checkArchived(files []Archived) {
	for _, file := range files {
		if v.archived[file.SHA256] {
			continue
		}
		v.archived[file.SHA256] = true
		v.report.Archived++
		if err := copyArchived(io.Discard, v.dir, file.SHA256); errors.Is(err, ErrDepot) {
			v.failure = err
		} else if err != nil {
			v.problem(filepath.Join(archiveFolder, file.SHA256+".zst"), "the archived %s %s is not as it was noted: %v", file.Kind, file.Version, err)
		}
	}
}
