// Package output is how every command prints: results on standard output as
// text, tables, JSON or CSV, and remarks and progress on standard error.
package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fatih/color"
	"golang.org/x/term"

	"github.com/mqgate/mqgate/engine/audit"
)

// Stream is standard output or standard error. It keeps the first error of a
// write, so that a command need not check each. It is not for concurrent use.
type Stream struct {
	writer   io.Writer
	terminal bool
	colored  bool
	err      error
}

// NewStream wraps a writer. It uses colour only on a terminal, and heeds NO_COLOR.
func NewStream(writer io.Writer) *Stream {
	file, isFile := writer.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return &Stream{writer: writer, terminal: terminal, colored: terminal && os.Getenv("NO_COLOR") == ""}
}

// Write passes bytes on as they are.
func (s *Stream) Write(content []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	written, err := s.writer.Write(content)
	s.err = err
	return written, err
}

// Err returns the first error of a write.
func (s *Stream) Err() error { return s.err }

// Printf prints as it is told. Text from users goes through [Safe] or [Stream.Paint] first.
func (s *Stream) Printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

// JSON prints one indented value.
func (s *Stream) JSON(value any) error { return s.encode(value, "  ") }

// JSONLine prints a value on one line, as a record of NDJSON.
func (s *Stream) JSONLine(value any) error { return s.encode(value, "") }

func (s *Stream) encode(value any, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := s.Write(audit.AppendJSON(nil, text.Bytes()))
	return err
}

// Style is what a piece of text means to its reader.
type Style color.Attribute

// The styles.
const (
	Plain   = Style(color.Reset)
	Good    = Style(color.FgGreen)
	Bad     = Style(color.FgRed)
	Caution = Style(color.FgYellow)
	Strong  = Style(color.Bold)
	Faint   = Style(color.Faint)
)

// Paint returns text made [Safe], and in a style if the stream has colour.
func (s *Stream) Paint(style Style, text string) string {
	if !s.colored || style == Plain {
		return Safe(text)
	}
	painter := color.New(color.Attribute(style))
	painter.EnableColor()
	return painter.Sprint(Safe(text))
}

// Safe spells out whatever could move a terminal's cursor, start a line, or
// reorder or hide text, as Go's escapes do.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if !strconv.IsGraphic(r) || !utf8.ValidString(character) {
			character = strings.Trim(strconv.QuoteToASCII(character), `"`)
		}
		safe.WriteString(character)
		text = text[size:]
	}
	return safe.String()
}

// SafeLines is [Safe] for text of several lines, such as an error or source code.
// It keeps line breaks and tabs.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		fields := strings.Split(strings.TrimSuffix(line, "\r"), "\t")
		for j, field := range fields {
			fields[j] = Safe(field)
		}
		lines[i] = strings.Join(fields, "\t")
	}
	return strings.Join(lines, "\n")
}

// Count gives "1 key" or "3 keys".
func Count(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}
