package ledger

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mqgate/mqgate/domain/usage"
)

func appendCounts(line []byte, counts usage.Counts) []byte {
	for _, n := range [...]int64{counts.Requests, counts.Messages, counts.BytesIn, counts.BytesOut} {
		line = strconv.AppendInt(append(line, ' '), n, 10)
	}
	return append(line, '\n')
}

func appendJournalLine(lines []byte, row usage.Row) []byte {
	lines = append(append(lines, row.Tenant...), ' ')
	lines = append(strconv.AppendInt(lines, row.Start, 10), ' ')
	return appendCounts(append(lines, row.Class.String()...), row.Counts)
}

func journalLines(rows []usage.Row) string {
	const usualLine = 80
	lines := make([]byte, 0, usualLine*len(rows))
	for _, row := range rows {
		lines = appendJournalLine(lines, row)
	}
	return string(lines)
}

func appendMinuteLine(lines []byte, minuteOfHour int64, counts usage.Counts) []byte {
	return appendCounts(strconv.AppendInt(lines, minuteOfHour, 10), counts)
}

// fields reads the words of one line, and remembers whether any was wrong.
type fields struct {
	rest    string
	damaged bool
}

func (f *fields) word() (word string) {
	word, f.rest, _ = strings.Cut(f.rest, " ")
	return word
}

func (f *fields) number() int64 {
	n, err := strconv.ParseInt(f.word(), 10, 64)
	f.damaged = f.damaged || err != nil || n < 0
	return n
}

func (f *fields) class() usage.Class {
	class, err := usage.ParseClass(f.word())
	f.damaged = f.damaged || err != nil
	return class
}

func (f *fields) counts() usage.Counts {
	return usage.Counts{Requests: f.number(), Messages: f.number(), BytesIn: f.number(), BytesOut: f.number()}
}

// eachLine visits the row that read makes of each line.
func eachLine(lines string, read func(fields) (usage.Row, fields), visit func(usage.Row)) error {
	for line := range strings.Lines(lines) {
		row, after := read(fields{rest: strings.TrimSuffix(line, "\n")})
		if after.damaged || after.rest != "" {
			return fmt.Errorf("stored usage is damaged: %.200q", line)
		}
		visit(row)
	}
	return nil
}

func eachJournalLine(lines string, visit func(usage.Row)) error {
	return eachLine(lines, func(f fields) (usage.Row, fields) {
		row := usage.Row{Tenant: f.word(), Start: f.number(), Class: f.class(), Counts: f.counts()}
		return row, f
	}, visit)
}

// eachMinuteLine visits the minutes of one row of usage_hours.
func eachMinuteLine(hour usage.Row, lines string, visit func(usage.Row)) error {
	return eachLine(lines, func(f fields) (usage.Row, fields) {
		row := usage.Row{Tenant: hour.Tenant, Start: hour.Start + 60*f.number(), Class: hour.Class, Counts: f.counts()}
		return row, f
	}, visit)
}
