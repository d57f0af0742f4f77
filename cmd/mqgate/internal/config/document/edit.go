package document

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Field is a key with its value already in TOML's syntax.
type Field struct{ Key, Value string }

// Quote spells text as a TOML string. Bytes that are not UTF-8 stay as they
// are, so that parsing refuses them.
func Quote(text string) string {
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
	}
	// JSON's escapes are TOML's, but JSON lets this control character pass.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

// QuoteAll spells a list of strings.
func QuoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// Inline spells a table on one line.
func Inline(fields ...Field) string { return "{ " + join(fields, ", ") + " }" }

func join(fields []Field, separator string) string {
	lines := make([]string, len(fields))
	for i, field := range fields {
		lines[i] = field.Key + " = " + field.Value
	}
	return strings.Join(lines, separator)
}

// Append returns the text with tables added to the list at a dotted path, in
// the style and with the line endings that the file has.
func (d *Document) Append(path string, tables ...[]Field) []byte {
	list := d.Root
	for key := range strings.SplitSeq(path, ".") {
		list = list.Get(key)
	}
	var added strings.Builder
	at := len(d.text)
	if list != nil && list.Kind == Array && list.origin == literal {
		at = int(list.start) + bytes.IndexByte(d.text[list.start:], '[') + 1
		for _, table := range tables {
			added.WriteString("\n  " + Inline(table...) + ",")
		}
	} else {
		if at > 0 && d.text[at-1] != '\n' {
			added.WriteString("\n")
		}
		for _, table := range tables {
			added.WriteString("\n[[" + path + "]]\n" + join(table, "\n") + "\n")
		}
	}
	return slices.Concat(d.text[:at], []byte(strings.ReplaceAll(added.String(), "\n", d.lineEnding())), d.text[at:])
}

func (d *Document) lineEnding() string {
	if firstLine, _, _ := bytes.Cut(d.text, []byte("\n")); bytes.HasSuffix(firstLine, []byte("\r")) {
		return "\r\n"
	}
	return "\n"
}

// Remove returns the text without one table of a list. The table has values,
// but no tables. Comments around them stay.
func (d *Document) Remove(table *Value) []byte {
	if table.origin == literal {
		closing := d.skip(int(table.Items[len(table.Items)-1].end), ", \t\r\n")
		text := slices.Clone(d.text)
		if next := d.skip(closing+1, " \t\r\n"); text[next] == ',' {
			text = slices.Delete(text, next, next+1)
		}
		return cut(text, int(table.start), closing+1)
	}
	text := slices.Clone(d.text)
	for _, item := range slices.Backward(table.Items) {
		text = cut(text, int(item.start), int(item.end))
	}
	start := bytes.LastIndex(text[:table.start], []byte("[["))
	text = cut(text, start, int(table.end)+bytes.Index(text[table.end:], []byte("]]"))+len("]]"))
	return d.dropSeparator(text, start)
}

// skip returns the first offset from at on that is neither one of the characters nor in a comment.
func (d *Document) skip(at int, characters string) int {
	for {
		switch {
		case d.text[at] == '#':
			at += bytes.IndexByte(d.text[at:], '\n')
		case strings.IndexByte(characters, d.text[at]) < 0:
			return at
		}
		at++
	}
}

// cut deletes a span with the space after it, and its line if nothing else is on it.
func cut(text []byte, start, end int) []byte {
	end = len(text) - len(bytes.TrimLeft(text[end:], " \t"))
	lineStart := bytes.LastIndexByte(text[:start], '\n') + 1
	rest, _, _ := bytes.Cut(text[end:], []byte("\n"))
	if len(bytes.TrimSpace(text[lineStart:start])) == 0 && len(bytes.TrimSpace(rest)) == 0 {
		start, end = lineStart, min(end+len(rest)+1, len(text))
	}
	return slices.Delete(text, start, end)
}

// dropSeparator deletes the blank line before a place, if a blank line or the end follows too.
func (d *Document) dropSeparator(text []byte, at int) []byte {
	ending := []byte(d.lineEnding())
	if at <= len(text) && bytes.HasSuffix(text[:at], bytes.Repeat(ending, 2)) && (at == len(text) || bytes.HasPrefix(text[at:], ending)) {
		return slices.Delete(text, at-len(ending), at)
	}
	return text
}
