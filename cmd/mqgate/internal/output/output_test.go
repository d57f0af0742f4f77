package output

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		`zoë 队列 "a\b"`:   `zoë 队列 "a\b"`,
		"a\x1b[2Jb\r\n":  `a\x1b[2Jb\r\n`,
		"\u202eab\u009b": `\u202eab\u009b`,
		"a\xffb":         `a\xffb`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := SafeLines("a\tb\r\n\x07"); got != "a\tb\n\\a" {
		t.Errorf("got %q", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		safe := Safe(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		if strings.ContainsFunc(safe, func(r rune) bool { return !strconv.IsGraphic(r) }) || Safe(safe) != safe {
			t.Fatalf("%q is not safe", safe)
		}
	})
}

func TestTableAlignsWhatIsShown(t *testing.T) {
	var out strings.Builder
	table := NewStream(&out).Table("NAME", "N", "NOTE").AlignRight(1)
	table.Row("队列", "100", "")
	table.StyledRow(Cell{"a\nbc", Bad}, Cell{"1", Good}, Cell{"x", Plain})
	want := "NAME     N  NOTE\n队列   100\na\\nbc    1  x\n"
	if err := table.Flush(); err != nil || out.String() != want {
		t.Errorf("%v:\n%s", err, &out)
	}
}

func TestColourWrapsSafeText(t *testing.T) {
	if got := (&Stream{colored: true}).Paint(Bad, "\x1b"); got != "\x1b[31m\\x1b\x1b[0m" {
		t.Errorf("got %q", got)
	}
}

func TestCSVStartsNoFormula(t *testing.T) {
	var out strings.Builder
	file := NewStream(&out).CSV("a", "b")
	file.Row("=1+1", " @x")
	file.Row("12", `a,"b`)
	if err := file.Flush(); err != nil || out.String() != "a,b\n'=1+1,' @x\n12,\"a,\"\"b\"\n" {
		t.Errorf("%v: %q", err, &out)
	}
}

func TestProgressRedrawsAndClears(t *testing.T) {
	var out strings.Builder
	progress := (&Stream{writer: &out, terminal: true}).Progress("replay")
	progress.next = time.Now().Add(time.Hour)
	progress.Update(1, 4)
	progress.next = time.Time{}
	progress.Update(2, 4)
	progress.Done()
	if want := clearLine + "replay: 50%" + clearLine; out.String() != want {
		t.Errorf("got %q", &out)
	}
}

func TestStreamKeepsAFailedWrite(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	stream := NewStream(writer)
	if stream.Printf("lost"); !errors.Is(stream.Err(), io.ErrClosedPipe) {
		t.Errorf("got %v", stream.Err())
	}
}

func TestJSONHoldsNoControlCharacter(t *testing.T) {
	var printed strings.Builder
	err := NewStream(&printed).JSONLine("\x1b[2J\u009b2J\x7f zoë")
	if want := `"\u001b[2J\u009b2J\u007f zoë"` + "\n"; err != nil || printed.String() != want {
		t.Errorf("got %q, %v", printed.String(), err)
	}
}
