package audit

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// maxKeptBuffer keeps one huge record from pinning its memory.
const maxKeptBuffer = 1 << 20

var errIncomplete = errors.New("audit: an entry needs its basis, route, caller and verdict")

// batch is the records that share one write. The first to join is its leader,
// which writes for all.
type batch struct {
	fields []byte
	ends   []int
	// busy is whether many goroutines were waiting to run when the batch was opened.
	busy bool

	// done orders the leader's results before the members read them.
	done     sync.WaitGroup
	finished atomic.Bool
	before   ID
	written  int
	err      error
	members  atomic.Int32
}

// Append records a decision, and returns once the operating system has it.
// After an error the request must have no effect. The id is zero for a refusal
// that is only counted in a summary.
func (l *Log) Append(e *Entry) (ID, error) {
	if e.Basis == nil || e.Route == nil || e.Caller == nil || e.Verdict == nil {
		return ID{}, errIncomplete
	}
	if e.foldable() && !l.failing.Load() && l.floods.fold(e, time.Now()) {
		l.summarised.Add(1)
		return ID{}, nil
	}
	b := l.join()
	b.fields = appendEntry(l.clock.appendTime(b.fields, e.Time), e)
	return l.commit(b)
}

// Refused reports whether the policy or a limit turned the request away.
func (e *Entry) Refused() bool { return !e.Verdict.Value.Allow || e.Limit != "" }

// AppendOutcome records what the broker made of a request. It does nothing for a zero id.
func (l *Log) AppendOutcome(of ID, outcome Outcome) error {
	if of.IsZero() {
		return nil
	}
	return l.appendNote(&Note{Type: TypeOutcome, Of: of, Outcome: &outcome})
}

// AppendShadow records that a shadow revision disagrees with a decision. It
// does nothing for a zero id.
func (l *Log) AppendShadow(of ID, revision string, verdict *Part[Verdict]) error {
	if of.IsZero() {
		return nil
	}
	return l.appendNote(&Note{Type: TypeShadow, Of: of, Shadow: &Shadow{revision, verdict.Value}})
}

func (l *Log) appendNote(note *Note) error {
	note.convertText(markBytes)
	fields := note.encode()
	b := l.join()
	b.fields = append(b.fields, fields...)
	_, err := l.commit(b)
	return err
}

// join returns the open batch with l.joining held. The caller adds one
// record's fields and calls commit.
func (l *Log) join() *batch {
	l.joining.Lock()
	if l.open == nil {
		if l.open, _ = l.batches.Get().(*batch); l.open == nil {
			l.open = new(batch)
		}
		l.open.done.Add(1)
		l.open.finished.Store(false)
		l.open.busy = l.habit.Busy()
	}
	return l.open
}

func (l *Log) commit(b *batch) (ID, error) {
	index := len(b.ends)
	if len(b.fields) > maxLineBytes-chunkBytes {
		// No reader would take such a line.
		if index == 0 {
			l.open = nil
		} else {
			b.fields = b.fields[:b.ends[index-1]]
		}
		l.joining.Unlock()
		l.failures.Add(1)
		l.options.Logger.Error("a request is refused, since it cannot be recorded", "error", errLineTooLong)
		return ID{}, errLineTooLong
	}
	b.ends = append(b.ends, len(b.fields))
	b.members.Add(1)
	l.joining.Unlock()

	if index == 0 {
		l.lead(b)
	} else {
		b.follow()
	}
	id, err := ID{b.before.segment, b.before.line + uint32(index) + 1}, error(nil)
	if index >= b.written {
		id, err = ID{}, b.err
	}
	if b.members.Add(-1) == 0 && cap(b.fields) <= maxKeptBuffer {
		b.fields, b.ends = b.fields[:0], b.ends[:0]
		l.batches.Put(b)
	}
	return id, err
}

func (l *Log) lead(b *batch) {
	// Requests that are ready to run get to join. Without this, a server on one
	// core would make a system call for every record.
	if l.habit.IfBusy(); b.busy {
		runtime.Gosched() // for those who yielded before they read their requests
	}
	l.writing.Lock()
	l.joining.Lock()
	l.open = nil
	l.joining.Unlock()
	l.write(b)
	l.writing.Unlock()
	b.finished.Store(true)
	b.done.Done()
}

// leaderYields is how often [Log.lead] gives way on a busy server.
const leaderYields = 2

// follow returns once the leader has written.
func (b *batch) follow() {
	// The leader has yielded before and so mostly runs first. Going behind it is cheaper than being woken.
	for turn := 0; b.busy && turn < leaderYields && !b.finished.Load(); turn++ {
		runtime.Gosched()
	}
	b.done.Wait()
}

// write needs l.writing.
func (l *Log) write(b *batch) {
	b.written, b.err = 0, l.unavailable
	if s := l.live; s != nil {
		b.before = s.chain.last
		b.written, b.err = s.write(b.fields, b.ends)
		if b.written > 0 && l.unsyncedSince.Load() == 0 {
			l.unsyncedSince.Store(time.Now().UnixNano())
		}
		if b.written > 0 && l.options.Sync == SyncAlways {
			if err := s.file.Sync(); err != nil {
				l.abandon(err)
				b.written, b.err = 0, err
			}
			l.unsyncedSince.Store(0)
		}
		if s.size >= l.options.SegmentBytes {
			wake(l.segmentFull)
		}
	}
	l.records.Add(uint64(b.written))
	l.failures.Add(uint64(len(b.ends) - b.written))
	l.noteHealth(b.err)
}

// noteHealth logs when writing stops and starts working, not each failure.
func (l *Log) noteHealth(err error) {
	if failing := err != nil; failing == l.failing.Load() || errors.Is(err, ErrClosed) {
		return
	}
	l.failing.Store(err != nil)
	if err != nil {
		l.options.Logger.Error("the audit log cannot be written, so requests are refused", "error", err)
	} else {
		l.options.Logger.Info("the audit log can be written again")
	}
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
