package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Type says what a record is.
type Type string

// The types of record. A decision's line has no type field.
const (
	TypeDecision   Type = "decision"
	TypeOutcome    Type = "outcome"
	TypeShadow     Type = "shadow"
	TypeSummary    Type = "summary"
	TypeLive       Type = "live"
	TypeArchive    Type = "archive"
	TypeRetention  Type = "retention"
	TypeSegment    Type = "segment"
	TypeCheckpoint Type = "checkpoint"
)

// Note is the content of a record that is not a decision. The field named like
// its Type is set.
type Note struct {
	Type Type `json:"type"`
	// Of is the decision that an outcome or a shadow verdict belongs to.
	Of         ID          `json:"of,omitzero"`
	Outcome    *Outcome    `json:"outcome,omitempty"`
	Shadow     *Shadow     `json:"shadow,omitempty"`
	Summary    *Summary    `json:"summary,omitempty"`
	Live       *Basis      `json:"live,omitempty"`
	Archive    *Archived   `json:"archive,omitempty"`
	Retention  *Retention  `json:"retention,omitempty"`
	Segment    *Header     `json:"segment,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
}

// Shadow is a shadow policy's verdict where it differs from the live one.
type Shadow struct {
	Revision string `json:"revision"`
	Verdict
}

// Summary counts one caller's refusals that got no record of their own.
type Summary struct {
	Principal string `json:"principal"`
	Tenant    string `json:"tenant,omitempty"`
	Count     int    `json:"count"`
	// The commonest of each. Names are those that failed logins claimed.
	Routes    []Count `json:"routes,omitempty"`
	Refusals  []Count `json:"refusals,omitempty"`
	Addresses []Count `json:"addresses,omitempty"`
	Names     []Count `json:"names,omitempty"`
}

// Count is how often a value came up.
type Count struct {
	Value string `json:"value"`
	Count int    `json:"count"`
}

// Archived binds a file of the archive into the chain.
type Archived struct {
	Kind    ArchiveKind `json:"kind"`
	Version string      `json:"version"`
	SHA256  string      `json:"sha256"`
}

// Retention records that old segments are deleted.
type Retention struct {
	// Through is the last record that goes.
	Through Head `json:"through"`
	// Before is the time before which every deleted segment was closed.
	Before time.Time `json:"before"`
	// Live is the last pair that went live in the deleted segments.
	Live *Live `json:"live,omitempty"`
}

// Live is a revision and a directory with the moment at which they went live.
type Live struct {
	ID   ID        `json:"id"`
	Time time.Time `json:"time"`
	Basis
}

// Header is the first record of a segment.
type Header struct {
	Format int `json:"format"`
	// Previous is where the segment before ended. The first segment has none.
	Previous Head `json:"previous,omitzero"`
}

// Checkpoint is a signed statement of the chain's hash before it.
type Checkpoint struct {
	Hash string `json:"hash"`
	// Key is the fingerprint of the signing key.
	Key string `json:"key"`
	// Closed marks the last record of a segment.
	Closed bool `json:"closed,omitempty"`
	// Recovery is set when the segment was closed after a crash.
	Recovery *Recovery `json:"recovery,omitempty"`
}

// Recovery says what a crash left at the end of a segment.
type Recovery struct {
	// Unsigned counts the records that no checkpoint covered until now.
	Unsigned int `json:"unsigned"`
	// TornBytes is the length of the unfinished write that was cut off.
	TornBytes int64 `json:"torn_bytes"`
}

// Types lists the types of record.
func Types() []Type {
	return []Type{TypeDecision, TypeOutcome, TypeShadow, TypeSummary, TypeLive, TypeArchive, TypeRetention, TypeSegment, TypeCheckpoint}
}

func parseNote(line []byte) (n Note, err error) {
	if err := json.Unmarshal(line, &n); err != nil {
		return n, errDamaged
	}
	// In the order of Types.
	present := []bool{false, n.Outcome != nil, n.Shadow != nil, n.Summary != nil, n.Live != nil, n.Archive != nil, n.Retention != nil, n.Segment != nil, n.Checkpoint != nil}
	if i := slices.Index(Types(), n.Type); i < 0 || !present[i] || n.Type != typeOf(line) {
		return n, errDamaged
	}
	n.convertText(unmarkBytes)
	return n, nil
}

// parseHeader reads the first line of a segment.
func parseHeader(line []byte) (Header, error) {
	var version struct{ Segment struct{ Format int } }
	if json.Unmarshal(line, &version) == nil && version.Segment.Format > format {
		return Header{}, newerFormat(version.Segment.Format)
	}
	note, err := parseNote(line)
	if err != nil || note.Type != TypeSegment || note.Segment.Format != format {
		return Header{}, errors.New("the segment does not start with its header")
	}
	return *note.Segment, nil
}

// ErrNewerFormat marks a log that a later release wrote.
var ErrNewerFormat = errors.New("written by a newer mqgate")

func newerFormat(found int) error {
	return fmt.Errorf("%w: its format is %d, and this release reads %d", ErrNewerFormat, found, format)
}

// encode gives the fields between the note's id and its chain tag.
func (n *Note) encode() []byte {
	fields := encodeValue(n)
	fields[0] = ','
	return append(new(clock).appendTime(nil, time.Now()), fields[:len(fields)-1]...)
}

// encodeValue gives a note, or a part of one, as it stands in a line.
func encodeValue[T *Note | string](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a note holds nothing that JSON cannot say
	}
	return AppendJSON(make([]byte, 0, len(text)), text)
}

// convertText passes users' text through convert, on its way in or out.
func (n *Note) convertText(convert func(string) string) {
	if s := n.Shadow; s != nil {
		s.Reasons, s.Lines = mapStrings(s.Reasons, convert), mapStrings(s.Lines, convert)
	}
	if o := n.Outcome; o != nil && o.Rows != nil {
		o.Rows = &Rows{mapStrings(o.Rows.Shown, convert), mapStrings(o.Rows.Hidden, convert)}
	}
	if s := n.Summary; s != nil {
		s.Principal, s.Tenant = convert(s.Principal), convert(s.Tenant)
		for i := range s.Names {
			s.Names[i].Value = convert(s.Names[i].Value)
		}
	}
}
