package identity

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// translation is a PCRE pattern over bytes, spelled so that regexp2, which
// speaks .NET's dialect, and Go's regexp either read it alike or refuse it.
type translation struct {
	text string
	// numberedEscape is set for \1 and the like, which Go may take for octal.
	numberedEscape bool
}

type translator struct {
	translation
	rest    string
	out     strings.Builder
	inClass bool
}

var (
	posixClass = regexp.MustCompile(`^\[([:.=])(\^?)([^\]\[]*)([:.=])\]`)
	// PCRE's versions disagree on whether these braces are a quantifier.
	doubtfulBraces = regexp.MustCompile(`^\{(\s*,\s*\d+\s*|0\d+,?\d*|\d+,0\d+|[\d,]*\s[\d,\s]*)\}`)
	repeatedAnchor = regexp.MustCompile(`^([$^]|\\[AbBGzZ])([*+?]|\{\d+,?\d*\})`)
	optionGroup    = regexp.MustCompile(`^\(\?[a-zA-Z+^-]*[:)]`)
	sharedOptions  = regexp.MustCompile(`^\(\?[imsx]*(-[imsx]+)?[:)]`)
	pythonName     = regexp.MustCompile(`^\(\?P(?:<(\w+)>|=(\w+)\))`)
	hexEscape      = regexp.MustCompile(`^\\x(?:\{0*([[:xdigit:]]{2})\}|([[:xdigit:]]{2}))`)
)

func translatePCRE(pattern string) (translation, error) {
	t := translator{rest: pattern}
	for t.rest != "" {
		var err error
		switch {
		case !t.inClass && repeatedAnchor.MatchString(t.rest):
			// PCRE refuses ^*, which the libraries would take to match every name.
			err = fmt.Errorf("%s repeats an anchor; any text is .*", repeatedAnchor.FindString(t.rest))
		case t.rest[0] == '\\':
			err = t.escape()
		case t.inClass:
			err = t.classMember()
		default:
			err = t.token()
		}
		if err != nil {
			return translation{}, err
		}
	}
	t.text = t.out.String()
	return t.translation, nil
}

// emit writes text in place of the next size bytes of the pattern.
func (t *translator) emit(size int, text string) {
	t.out.WriteString(text)
	t.rest = t.rest[size:]
}

func (t *translator) keep(size int) {
	for i := range size {
		t.out.WriteRune(rune(t.rest[i]))
	}
	t.rest = t.rest[size:]
}

func literal(b byte) string { return fmt.Sprintf(`\x%02X`, b) }

func (t *translator) token() error {
	switch name := pythonName.FindStringSubmatch(t.rest); {
	case posixClass.MatchString(t.rest):
		return errors.New("a POSIX class needs brackets around it, as in [[:alpha:]]")
	case t.rest[0] == '[':
		t.openClass()
	case doubtfulBraces.MatchString(t.rest):
		return fmt.Errorf("%s is ambiguous: write a count such as {0,3}, or escape the brace", doubtfulBraces.FindString(t.rest))
	case optionGroup.MatchString(t.rest) && !sharedOptions.MatchString(t.rest):
		return fmt.Errorf("%s is not supported", optionGroup.FindString(t.rest))
	case name != nil && name[1] != "":
		t.emit(len(name[0]), "(?<"+name[1]+">")
	case name != nil:
		t.emit(len(name[0]), `\k<`+name[2]+">")
	case strings.HasPrefix(t.rest, "(?#"):
		t.keep(max(strings.IndexByte(t.rest, ')'), 1))
	default:
		t.keep(1)
	}
	return nil
}

func (t *translator) openClass() {
	t.inClass = true
	t.keep(1)
	if strings.HasPrefix(t.rest, "^") {
		t.keep(1)
	}
	if strings.HasPrefix(t.rest, "]") {
		t.emit(1, literal(']'))
	}
}

func (t *translator) classMember() error {
	switch class := posixClass.FindStringSubmatch(t.rest); {
	case class != nil:
		member, known := posixMembers(class[3])
		if !known || class[1] != ":" || class[4] != ":" {
			return fmt.Errorf("%s is not supported", class[0])
		}
		t.emit(len(class[0]), spellClass(member, class[2] == "^"))
	case t.rest[0] == '[':
		// To .NET, [a-z-[b]] would be a subtraction.
		t.emit(1, literal('['))
	default:
		t.inClass = t.rest[0] != ']'
		t.keep(1)
	}
	return nil
}

func (t *translator) escape() error {
	if len(t.rest) == 1 {
		return errors.New("it ends in a backslash")
	}
	switch escaped, hex := t.rest[1], hexEscape.FindStringSubmatch(t.rest); {
	case hex != nil:
		t.emit(len(hex[0]), `\x`+hex[1]+hex[2])
	case escaped == 'Q':
		var quoted string
		quoted, t.rest, _ = strings.Cut(t.rest[2:], `\E`)
		for i := range len(quoted) {
			t.out.WriteString(literal(quoted[i]))
		}
	case (escaped == 's' || escaped == 'S') && t.inClass:
		t.emit(2, spellClass(isSpace, escaped == 'S'))
	case escaped == 's' || escaped == 'S':
		t.emit(2, "["+spellClass(isSpace, escaped == 'S')+"]")
	case escaped >= '0' && escaped <= '9':
		t.numberedEscape = true
		t.keep(2)
	case strings.IndexByte("aAbBdDefGknpPrtwWzZ", escaped) >= 0:
		t.keep(2)
	case escaped <= unicode.MaxASCII && unicode.IsLetter(rune(escaped)):
		return fmt.Errorf(`\%c is not supported`, escaped)
	default:
		t.emit(2, literal(escaped))
	}
	return nil
}

// isSpace leaves out Latin-1's spaces, which are bytes of UTF-8 letters such as à.
func isSpace(r rune) bool { return r <= unicode.MaxASCII && unicode.IsSpace(r) }

// posixMembers follows the Latin-1 tables of Erlang 27, in which every byte counts as ASCII.
func posixMembers(name string) (member func(rune) bool, known bool) {
	alnum := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	graph := func(r rune) bool { return r != ' ' && !unicode.IsControl(r) }
	member, known = map[string]func(rune) bool{
		"alnum":  alnum,
		"alpha":  unicode.IsLetter,
		"ascii":  func(rune) bool { return true },
		"blank":  func(r rune) bool { return r == ' ' || r == '\t' },
		"cntrl":  unicode.IsControl,
		"digit":  unicode.IsDigit,
		"graph":  graph,
		"lower":  func(r rune) bool { return unicode.IsLetter(r) && !unicode.IsUpper(r) },
		"print":  func(r rune) bool { return !unicode.IsControl(r) },
		"punct":  func(r rune) bool { return graph(r) && !alnum(r) },
		"space":  isSpace,
		"upper":  unicode.IsUpper,
		"word":   func(r rune) bool { return alnum(r) || r == '_' },
		"xdigit": func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) },
	}[name]
	return member, known
}

// spellClass lists a class's bytes as ranges, so that a hyphen after it starts none.
func spellClass(member func(rune) bool, negated bool) string {
	var ranges strings.Builder
	for first := rune(0); first <= unicode.MaxLatin1; first++ {
		if member(first) == negated {
			continue
		}
		last := first
		for last < unicode.MaxLatin1 && member(last+1) != negated {
			last++
		}
		fmt.Fprintf(&ranges, `\x%02X-\x%02X`, first, last)
		first = last
	}
	return ranges.String()
}
