package output

import "time"

// Progress shows how far long work has got. Quick work shows nothing. A
// terminal gets one line that is redrawn; a log gets a line now and then.
type Progress struct {
	stream *Stream
	label  string
	next   time.Time
	drawn  bool
}

const (
	quietStart     = 500 * time.Millisecond
	redrawInterval = 100 * time.Millisecond
	logInterval    = 10 * time.Second
	clearLine      = "\r\x1b[K"
)

// Progress starts a display, as a rule on standard error. The caller ends it with [Progress.Done].
func (s *Stream) Progress(label string) *Progress {
	delay := logInterval
	if s.terminal {
		delay = quietStart
	}
	return &Progress{stream: s, label: Safe(label), next: time.Now().Add(delay)}
}

// Update says how much is done, out of a total that is 0 when it is not known.
// It is cheap enough to call for every item.
func (p *Progress) Update(done, total int64) {
	now := time.Now()
	if now.Before(p.next) {
		return
	}
	start, end, interval := "", "\n", logInterval
	if p.stream.terminal {
		start, end, interval, p.drawn = clearLine, "", redrawInterval, true
	}
	p.next = now.Add(interval)
	if total > 0 {
		p.stream.Printf("%s%s: %d%%%s", start, p.label, done*100/total, end)
	} else {
		p.stream.Printf("%s%s: %d%s", start, p.label, done, end)
	}
}

// Done takes the display off the terminal.
func (p *Progress) Done() {
	if p.drawn {
		p.stream.Printf(clearLine)
		p.drawn = false
	}
}
