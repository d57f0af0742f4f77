package scan

import (
	"slices"
	"strconv"
)

// FilterQueues appends to dst the reply of GET resources/queues or GET
// status/queues without the rows whose queue keep refuses. A name is valid only
// during the call. Totals become the number of rows kept, and members that
// Queen is not known to send are left out, as they might describe hidden
// queues. All other bytes stay. A reply of another shape is an error.
func FilterQueues(dst, reply []byte, keep func(queue []byte) bool) ([]byte, error) {
	f := filter{out: dst, keep: keep}
	f.start(reply)
	f.members("the reply", f.envelope)
	if f.lists != 1 {
		f.failf(`the reply must have one "queues"`)
	}
	return f.result(dst)
}

// FilterGroups does the same for the reply of GET consumer-groups.
func FilterGroups(dst, reply []byte, keep func(queue []byte) bool) ([]byte, error) {
	f := filter{out: dst, keep: keep}
	f.start(reply)
	f.rows("queueName")
	return f.result(dst)
}

// filter copies a text to out, less the spans that it cuts.
type filter struct {
	cursor
	keep   func(queue []byte) bool
	out    []byte
	copied int   // the text before this offset has been copied or cut
	totals []int // offsets in out at which a total was cut
	lists  int
	kept   int
}

func (f *filter) cut(from, to int) {
	f.out = append(f.out, f.text[f.copied:from]...)
	f.copied = to
}

// cutComma removes the comma before an entry that has become the first.
func (f *filter) cutComma(from int) {
	if at(f.text, from) == ',' {
		f.cut(from, from+1)
	}
}

func (f *filter) result(dst []byte) ([]byte, error) {
	if err := f.finish(); err != nil {
		return dst, err
	}
	f.cut(len(f.text), len(f.text))
	for _, offset := range slices.Backward(f.totals) {
		f.out = slices.Insert(f.out, offset, strconv.AppendInt(nil, int64(f.kept), 10)...)
	}
	return f.out, nil
}

// members reads an object. For each key, reader gives what reads its value, or
// nil to have the member cut.
func (f *filter) members(what string, reader func(key string) func()) {
	f.object(what)
	var key []byte
	for from, first := f.pos, true; f.member(&key); from = f.pos {
		read := reader(string(key))
		if read == nil {
			f.skip()
			f.cut(from, f.pos)
			continue
		}
		if first {
			f.cutComma(from)
		}
		first = false
		read()
	}
}

func (f *filter) envelope(key string) func() {
	switch key {
	case "queues":
		return func() { f.rows("name") }
	case "pagination":
		return func() { f.members(`"pagination"`, f.figure) }
	default:
		return f.figure(key)
	}
}

func (f *filter) figure(key string) func() {
	switch key {
	case "total", "count":
		return f.total
	case "limit", "offset", "kvRows", "kvBytes", "timerRows", "timerBytes":
		return func() { f.take(skipNumber(f.text, f.pos)) }
	default:
		return nil
	}
}

func (f *filter) total() {
	from := f.pos
	f.cut(from, from+len(f.skip()))
	f.totals = append(f.totals, len(f.out))
}

func (f *filter) rows(nameKey string) {
	f.lists++
	f.array("the list")
	for from := f.pos; f.element(); from = f.pos {
		if !f.row(nameKey) {
			f.cut(from, f.pos)
			continue
		}
		if f.kept++; f.kept == 1 {
			f.cutComma(from)
		}
	}
}

// row reports whether every queue that a row names is to be kept.
func (f *filter) row(nameKey string) bool {
	var name []byte
	kept, named := true, keySet(0)
	f.object("a row")
	for key := []byte(nil); f.member(&key); {
		switch {
		case string(key) == nameKey:
			f.once(&named, keyQueue, key)
			name = f.str("a queue's name")
		case string(key) == "topics" && f.peek() == '[':
			for f.array(`"topics"`); f.element(); {
				kept = f.keep(f.str("a topic")) && kept
			}
		default:
			f.skip()
		}
	}
	if named == 0 {
		f.failf("a row has no %q", nameKey)
	}
	return kept && f.err == nil && f.keep(name)
}
