package audit

// A start after a crash signs whatever it finds at the log's end, and anyone
// who can write the files can put records there. So the records that history
// rests on are signed as they are written, and count only with that signature.

// NoteLive records that a revision and a directory went live together.
func (l *Log) NoteLive(basis Basis) error {
	return l.appendSigned(&Note{Type: TypeLive, Live: &basis})
}

// appendSigned writes a note and a checkpoint that covers it.
func (l *Log) appendSigned(note *Note) error {
	fields := note.encode()
	b := &batch{fields: fields, ends: []int{len(fields)}}
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.write(b); b.err != nil {
		return b.err
	}
	return l.sign()
}

// sign covers the live segment's new records with a checkpoint. It needs l.writing.
func (l *Log) sign() error {
	if l.live.signed == l.live.chain.last.line {
		return nil
	}
	err := l.live.checkpoint(Checkpoint{}, l.keeper.key)
	if err != nil {
		l.noteHealth(err)
	}
	return err
}

// claims is the history in the records since the last checkpoint.
type claims struct {
	live     []Live
	archived []Archived
}

func (c *claims) add(r *Record) {
	switch {
	case r.Live != nil:
		c.live = append(c.live, Live{r.ID, r.Time, *r.Live})
	case r.Retention != nil && r.Retention.Live != nil:
		c.live = append(c.live, *r.Retention.Live)
	case r.Archive != nil:
		c.archived = append(c.archived, *r.Archive)
	}
}

// settle moves the claims into a digest, unless their checkpoint was made after a crash.
func (c *claims) settle(checkpoint []byte, into *digest) {
	if c.live == nil && c.archived == nil {
		return
	}
	if note, err := parseNote(checkpoint); err == nil && note.Checkpoint.Recovery == nil {
		into.Live, into.Archived = append(into.Live, c.live...), append(into.Archived, c.archived...)
	}
	*c = claims{}
}
