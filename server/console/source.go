package console

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sourceLine is a line of a file, or of a comparison of two.
type sourceLine struct {
	// Number is 0 for a line that the file does not have.
	Number int
	// Class is marked, added, removed or gap, if anything.
	Class  string
	Tokens []token
}

type token struct{ Class, Text string }

var tokenForm = regexp.MustCompile(`#.*|"(?:[^"\\]|\\.)*"|\b(?:package|import|default|if|else|contains|some|every|in|not|with|as|true|false|null)\b`)

func newSourceLine(number int, text string) sourceLine {
	const maxBytes = 2000
	if text = strings.TrimSuffix(text, "\n"); len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	line, done := sourceLine{Number: number}, 0
	add := func(class, text string) {
		line.Tokens = append(line.Tokens, token{class, visible(strings.ReplaceAll(text, "\t", "    "))})
	}
	for _, match := range tokenForm.FindAllStringIndex(text, -1) {
		class := "keyword"
		switch text[match[0]] {
		case '#':
			class = "comment"
		case '"':
			class = "string"
		}
		add("", text[done:match[0]])
		add(class, text[match[0]:match[1]])
		done = match[1]
	}
	add("", text[done:])
	return line
}

func highlighted(text string) []sourceLine {
	lines := slices.Collect(strings.Lines(text))
	return window(lines, 1, len(lines))
}

// window returns the lines from first to last, as far as there are any.
func window(lines []string, first, last int) (shown []sourceLine) {
	for number := max(first, 1); number <= min(last, len(lines)); number++ {
		shown = append(shown, newSourceLine(number, lines[number-1]))
	}
	return shown
}

// excerpt is the parts of a file around some marked lines.
type excerpt struct {
	File string
	// At is the first marked line, as "file:line".
	At    string
	Lines []sourceLine
}

// excerptsOf marks positions in a policy's files, which come in the order of their first mention.
func excerptsOf(files map[string]string, positions []string) (excerpts []excerpt) {
	marked := map[string][]int{}
	for _, at := range positions {
		file, line := splitPosition(at)
		if _, exists := files[file]; exists && marked[file] == nil {
			excerpts = append(excerpts, excerpt{File: file, At: at})
		}
		marked[file] = append(marked[file], line)
	}
	for i := range excerpts {
		excerpts[i].fill(slices.Collect(strings.Lines(files[excerpts[i].File])), marked[excerpts[i].File])
	}
	return excerpts
}

func (e *excerpt) fill(lines []string, marked []int) {
	const before, after = 2, 5 // A rule is named by its head, so more of it comes after.
	slices.Sort(marked)
	last := 0
	for _, number := range marked {
		if last > 0 && number-before > last+1 {
			e.Lines = append(e.Lines, sourceLine{Class: "gap"})
		}
		e.Lines, last = append(e.Lines, window(lines, max(number-before, last+1), number+after)...), number+after
	}
	for i, line := range e.Lines {
		if line.Number > 0 && slices.Contains(marked, line.Number) {
			e.Lines[i].Class = "marked"
		}
	}
}

// splitPosition reads "file:line".
func splitPosition(at string) (file string, line int) {
	colon := strings.LastIndexByte(at, ':')
	line, err := strconv.Atoi(at[colon+1:])
	if colon < 0 || err != nil {
		return at, 0
	}
	return at[:colon], line
}

// sourceLink leads to a "file:line" of a revision.
func sourceLink(revision, at string) string {
	file, line := splitPosition(at)
	return link("policy/revisions/"+revision, "file", file, "line", strconv.Itoa(line)) + "#marked"
}
