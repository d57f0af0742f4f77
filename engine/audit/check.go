package audit

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

// segmentCheck is the verification of one segment, which needs no other: its
// header says where the chain stood.
type segmentCheck struct {
	options *VerifyOptions
	keys    map[string]ed25519.PublicKey
	file    string
	chain   chain
	header  Header
	begun   time.Time
	// problem is the first. Nothing after it can be judged.
	problem *Problem

	signed     Head
	closed     bool
	falseIndex bool
	signers    []KeyUse
	recoveries []Recovered
	deletions  []deletion
	heads      []Head // those of options.Heads that were reached
	digester   *digester
	digest     *digest
	scratch    []byte
}

type deletion struct {
	id ID
	Retention
}

func checkSegment(ctx context.Context, f store, id segmentID, options *VerifyOptions, keys map[string]ed25519.PublicKey) (*segmentCheck, error) {
	c := &segmentCheck{options: options, keys: keys, file: id.String(), chain: newChain(id), digester: newDigester()}
	// The index is read first, since it is written only once its segment is complete.
	_, index := readIndex(f, id)
	file, err := f.open(id)
	if errors.Is(err, fs.ErrNotExist) {
		c.problem = &Problem{File: c.file, Message: "the segment is missing"}
		return c, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.close()
	c.file = filepath.Base(file.file.Name())
	err = file.eachLine(func(line []byte) error {
		if c.chain.last.line%4096 == 1 && ctx.Err() != nil {
			return ctx.Err()
		}
		return c.checkLine(line)
	})
	c.digest, c.digester = c.digester.finish(), nil

	switch _, unreadable := errors.AsType[*fs.PathError](err); {
	case c.problem != nil:
	case unreadable || ctx.Err() != nil || errors.Is(err, ErrNewerFormat):
		return nil, inFile(file, err)
	case err != nil:
		_ = c.fail(c.chain.last.line+1, "the segment cannot be read from here on: %v", err)
	case c.signed.ID.IsZero():
		_ = c.fail(c.chain.last.line+1, "the segment is cut off before its first checkpoint")
	case c.closed && len(file.rest) > 0:
		_ = c.fail(c.chain.last.line+1, "something was added after the segment was closed")
	case index != nil && !bytes.Equal(index, c.digest.encode()):
		c.falseIndex = true
	}
	return c, ctx.Err()
}

func (c *segmentCheck) fail(line uint32, format string, args ...any) error {
	c.problem = &Problem{File: c.file, Line: int(line), ID: ID{c.chain.last.segment, line}, Message: fmt.Sprintf(format, args...)}
	return errStop
}

func (c *segmentCheck) checkLine(line []byte) error {
	number := c.chain.last.line + 1
	if number == 1 {
		if err := c.checkHeader(line); err != nil {
			return err
		}
	}
	if c.closed {
		return c.fail(number, "a record was added after the segment was closed")
	}
	if c.scratch = c.chain.appendNextID(c.scratch[:0]); !bytes.HasPrefix(line, c.scratch) {
		var found Record
		if new(Decoder).Decode(string(line), &found) != nil {
			return c.fail(number, "the line is not a record: it was changed or inserted")
		}
		return c.fail(number, "record %s stands here: records were removed, inserted or reordered", found.ID)
	}
	var before Head
	kind := typeOf(line)
	if kind == TypeCheckpoint {
		before = c.chain.head()
	}
	if !c.chain.follow(line) {
		return c.fail(number, "the record was changed: it does not match its checksum")
	}
	for _, head := range c.options.Heads {
		if head.ID == c.chain.last {
			if c.heads = append(c.heads, head); head != c.chain.head() {
				return c.fail(number, "the log up to here is not the one that the given head was taken from")
			}
		}
	}
	c.digester.add(line)
	if kind == TypeCheckpoint || kind == TypeRetention {
		if err := c.checkNote(line, before); err != nil {
			return err
		}
	}
	// A segment appears with its first checkpoint, so no crash leaves a header to be signed later.
	if number == 2 && (c.signed.ID.IsZero() || len(c.recoveries) > 0) {
		return c.fail(number, "the header's checkpoint was removed")
	}
	return nil
}

func (c *segmentCheck) checkHeader(line []byte) (err error) {
	c.header, err = parseHeader(line)
	if errors.Is(err, ErrNewerFormat) {
		return err
	}
	var record Record
	if err != nil || new(Decoder).Decode(string(line), &record) != nil {
		return c.fail(1, "the segment's header was changed or removed")
	}
	c.begun = record.Time
	return nil
}

func (c *segmentCheck) checkNote(line []byte, before Head) error {
	id := c.chain.last
	note, err := parseNote(line)
	if err != nil {
		return c.fail(id.line, "the record was changed: it cannot be read")
	}
	if note.Type == TypeRetention {
		c.deletions = append(c.deletions, deletion{id, *note.Retention})
		return nil
	}
	checkpoint := note.Checkpoint
	switch key := c.keys[checkpoint.Key]; {
	case checkpoint.Hash != hex.EncodeToString(before.Hash[:]):
		return c.fail(id.line, "lines %d to %d were rewritten: they are not what this checkpoint signed", c.signed.ID.line+1, id.line)
	case key == nil:
		return c.fail(id.line, "the checkpoint is signed by key %q, which is not among the trusted keys", checkpoint.Key)
	case !signedBy(key, line[len(c.scratch):len(line)-suffixLen]):
		return c.fail(id.line, "lines %d to %d were rewritten: this checkpoint's signature is false", c.signed.ID.line+1, id.line)
	}
	if checkpoint.Recovery != nil {
		c.recoveries = append(c.recoveries, Recovered{id, *checkpoint.Recovery})
		// Anyone could have written these, and a server deletes nothing before it has signed.
		c.deletions = slices.DeleteFunc(c.deletions, func(d deletion) bool { return d.id.line > c.signed.ID.line })
	}
	c.signed, c.closed = c.chain.head(), checkpoint.Closed
	c.signers = noteKeyUse(c.signers, KeyUse{checkpoint.Key, id, id})
	return nil
}

// signedBy checks a checkpoint's fields, which end in the signature over the rest.
func signedBy(key ed25519.PublicKey, fields []byte) bool {
	signed, quoted, _ := bytes.Cut(fields, []byte(keySignature))
	text, closed := bytes.CutSuffix(quoted, []byte(`"`))
	signature, err := base64.StdEncoding.Strict().AppendDecode(nil, text)
	return closed && err == nil && ed25519.Verify(key, slices.Concat([]byte(signingContext), signed), signature)
}

func noteKeyUse(uses []KeyUse, use KeyUse) []KeyUse {
	if last := len(uses) - 1; last >= 0 && uses[last].Key == use.Key {
		uses[last].Last = use.Last
		return uses
	}
	return append(uses, use)
}
