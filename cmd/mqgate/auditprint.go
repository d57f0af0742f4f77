package main

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/audit"
)

const (
	recordTimeLayout = "2006-01-02T15:04:05.000Z"
	// objectsInTable keeps an import on one line. CSV and JSON have them all.
	objectsInTable = 3
)

type recordPrinter interface {
	print(record *audit.Record) error
	flush() error
}

func (c *auditQueryCommand) printer(stdout *output.Stream) recordPrinter {
	switch {
	case c.JSON:
		return jsonRecords{bufio.NewWriterSize(stdout, 64<<10)}
	case c.CSV:
		return csvRecords{stdout, stdout.CSV(csvHeadings()...)}
	default:
		return &tableRecords{stream: stdout}
	}
}

type jsonRecords struct{ out *bufio.Writer }

func (p jsonRecords) flush() error { return p.out.Flush() }

func (p jsonRecords) print(r *audit.Record) error {
	_, err := p.out.Write(append(r.AppendJSON(p.out.AvailableBuffer()), '\n'))
	return err
}

type csvRecords struct {
	stream *output.Stream
	file   *output.CSV
}

func csvHeadings() []string {
	return []string{"id", "time", "type", "outcome", "detail", "principal", "tenant", "surface", "class", "method", "path", "vhost", "objects", "client_ip", "enforcer", "revision"}
}

func (p csvRecords) flush() error { return p.file.Flush() }

func (p csvRecords) print(r *audit.Record) error {
	row := append(make([]string, 0, len(csvHeadings())), r.ID.String(), r.Time.Format(recordTimeLayout), string(r.Type))
	if r.Type != audit.TypeDecision {
		row = append(row, "", describeNote(&r.Note))
	} else {
		caller, route := &r.Caller.Value, &r.Route.Value
		row = append(row, string(r.Result()), describeDecision(r), caller.Name(), caller.Tenant.Name, string(route.Surface), string(route.Class),
			r.Method, r.Path, r.Vhost, describeNamedObjects(r.Objects, len(r.Objects)), string(r.ClientIP.AppendTo(nil)), r.Enforcer, r.Basis.Value.Revision)
	}
	p.file.Row(row[:len(csvHeadings())]...)
	return p.stream.Err()
}

type tableRecords struct {
	stream *output.Stream
	table  *output.Table // made with the first row
}

func (p *tableRecords) flush() error {
	if p.table == nil {
		return nil
	}
	return p.table.Flush()
}

func (p *tableRecords) print(r *audit.Record) error {
	if p.table == nil {
		p.table = p.stream.Table("TIME", "ID", "OUTCOME", "PRINCIPAL", "REQUEST", "DETAIL")
	}
	row := []output.Cell{{Text: r.Time.Format(recordTimeLayout)}, {Text: r.ID.String(), Style: output.Faint}, {Text: string(r.Type), Style: output.Faint}, {}, {}, {}}
	if r.Type != audit.TypeDecision {
		row[5].Text = describeNote(&r.Note)
	} else {
		row[2] = output.Cell{Text: string(r.Result()), Style: output.Good}
		if r.Refused() {
			row[2].Style = output.Bad
		}
		row[3].Text = r.Caller.Value.Name()
		row[4].Text = joinPresent(" ", r.Method, cmp.Or(r.Path, string(r.Route.Value.Class)))
		row[5].Text = joinPresent("; ", describeNamedObjects(r.Objects, objectsInTable), describeDecision(r))
	}
	p.table.StyledRow(row...)
	return p.stream.Err()
}

func describeDecision(r *audit.Record) string {
	parts := []string{r.Verdict.Value.Refusal, strings.Join(r.Verdict.Value.Reasons, "; "), describeLists(r.Lists)}
	if r.Limit != "" {
		parts = append(parts, "over the limit "+r.Limit)
	}
	if r.Claimed != "" {
		parts = append(parts, "claimed to be "+r.Claimed)
	}
	return joinPresent("; ", parts...)
}

func describeNamedObjects(objects []audit.Object, most int) string {
	var texts []string
	for _, o := range objects[:min(len(objects), most)] {
		name := o.Name
		if o.Every {
			name = "*"
		}
		text := joinPresent(" ", string(o.Action), joinPresent(":", string(o.Kind), name))
		if o.Vhost != "" {
			text = joinPresent(" in ", text, "vhost:"+o.Vhost)
		}
		if o.Refused && len(objects) > 1 {
			text += " (refused)"
		}
		texts = append(texts, text)
	}
	if len(objects) > most {
		texts = append(texts, strconv.Itoa(len(objects)-most)+" more")
	}
	return joinPresent(", ", texts...)
}

func describeLists(lists []audit.List) string {
	texts := make([]string, len(lists))
	for i, list := range lists {
		texts[i] = fmt.Sprintf("%s: %d shown, %d hidden", list.Of, list.Shown, list.Hidden)
	}
	return strings.Join(texts, "; ")
}

func describeNote(n *audit.Note) string {
	switch {
	case n.Outcome != nil:
		text := fmt.Sprintf("of %s: status %d", n.Of, n.Outcome.Status)
		if n.Outcome.Applied+n.Outcome.Unapplied > 0 {
			text += fmt.Sprintf("; %d applied, %d not", n.Outcome.Applied, n.Outcome.Unapplied)
		}
		return joinPresent("; ", text, describeLists(n.Outcome.Lists), n.Outcome.Search)
	case n.Shadow != nil:
		verb := "refuse"
		if n.Shadow.Allow {
			verb = "allow"
		}
		return joinPresent(": ", fmt.Sprintf("revision %s would %s %s", n.Shadow.Revision, verb, n.Of), strings.Join(n.Shadow.Reasons, "; "))
	case n.Summary != nil:
		s := n.Summary
		return joinPresent("; ", fmt.Sprintf("%d more refusals of %s", s.Count, s.Principal),
			describeCounts(s.Refusals), describeCounts(s.Routes), describeCounts(s.Addresses), describeCounts(s.Names))
	case n.Live != nil:
		return fmt.Sprintf("revision %s with directory %s", n.Live.Revision, n.Live.Directory)
	case n.Archive != nil:
		return fmt.Sprintf("%s %s", n.Archive.Kind, n.Archive.Version)
	case n.Retention != nil:
		return fmt.Sprintf("deleted the records through %s", n.Retention.Through.ID)
	case n.Segment != nil:
		return fmt.Sprintf("format %d", n.Segment.Format)
	default:
		return "signed by key " + n.Checkpoint.Key
	}
}

func describeCounts(counts []audit.Count) string {
	texts := make([]string, len(counts))
	for i, count := range counts {
		texts[i] = fmt.Sprintf("%s (%d)", count.Value, count.Count)
	}
	return strings.Join(texts, ", ")
}

// joinPresent joins the texts that are not empty.
func joinPresent(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}
