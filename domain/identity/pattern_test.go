package identity

import (
	"strings"
	"testing"
)

var patternCases = []struct {
	pattern        string
	allows, denies []string
}{
	{``, nil, []string{"a", ""}},
	{`.*`, []string{"", "a", "\n", "\xff"}, nil},
	{`pay`, []string{"my.pay.x"}, []string{"PAY"}},
	{`^.$`, []string{"e", "\xff"}, []string{"é", "\n"}},
	{`^..$`, []string{"é"}, []string{"e"}},
	{`^café\.[é]`, []string{"café.é", "café.\xc3"}, []string{"cafe.é"}},
	{`^\xc3\x{a9}$`, []string{"é"}, []string{"Ã©"}},
	{`^\S+[^\s]$`, []string{"voilà"}, []string{"a b", "a\v"}},
	{`^a$`, []string{"a", "a\n"}, []string{"a\nb", "b\na"}},
	{`^a\Z`, []string{"a", "a\n"}, []string{"ab"}},
	{`^a\z`, []string{"a"}, []string{"a\n"}},
	{`^(?!amq\.)`, []string{"app"}, []string{"amq.topic"}},
	{`(?<!pay)roll`, []string{"roll"}, []string{"payroll"}},
	{`^(\w+)\.\1$`, []string{"ab.ab"}, []string{"ab.ba"}},
	{`^(?P<x>a)(b)\2(?P=x)$`, []string{"abba"}, []string{"abab"}},
	{`^a++a`, nil, []string{"aaa"}},
	{`^[[:alpha:]_]+[[:^digit:]]$`, []string{"a_b-"}, []string{"ab1", ":]1"}},
	{`^a\_b\-c\<d\>\/$`, []string{"a_b-c<d>/"}, nil},
	{`^[a-c-[b]]$`, []string{"b]", "-]"}, []string{"a"}},
	{`^[]a]$`, []string{"]"}, []string{"a]"}},
	{`(?i)^\Qa.b\E+$`, []string{"A.BB"}, []string{"axb"}},
	{`^{username}$`, []string{"{username}"}, []string{"alice"}},
	{`^(a+)+$`, []string{"aaa"}, []string{strings.Repeat("a", 254) + "b"}},
}

func TestPatternsMatchAsRabbitMQs(t *testing.T) {
	for _, c := range patternCases {
		pattern, err := ParsePattern(c.pattern)
		if err != nil || pattern.String() != c.pattern {
			t.Errorf("%s: read as %s, %v", c.pattern, pattern, err)
		}
		for want, names := range map[bool][]string{true: c.allows, false: c.denies} {
			for _, name := range names {
				if got, err := pattern.Matches(name); got != want || err != nil {
					t.Errorf("%s on %q: got %v, %v", c.pattern, name, got, err)
				}
			}
		}
	}
}

func TestPatternsThatCannotMatchAlikeAreRefused(t *testing.T) {
	for _, text := range []string{
		`*`, `^*`, `a\b+`, `(`, `[a`, `a\`, `\h`, `a\Kb`, `\v`, `\u0041`, `\x{100}`, `(a)(?1)`, `(?R)`, `(?|a)`, `(*UTF8)a`, `(?U)a`, `(?n)a`,
		`a{,3}`, `[:alpha:]`, `[[:nope:]]`, `[[.a.]]`, `\2`, strings.Repeat("a", maxPatternBytes+1),
	} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%.20s is accepted", text)
		}
	}
}

func TestRunawayBacktrackingEndsInAnError(t *testing.T) {
	pattern, err := ParsePattern(`^(?=a)(a|aa)+$`)
	if err != nil {
		t.Fatal(err)
	}
	if matched, err := pattern.Matches(strings.Repeat("a", 200) + "b"); matched || err == nil {
		t.Errorf("got %v, %v", matched, err)
	}
}

func FuzzPatternEnginesAgree(f *testing.F) {
	for _, c := range patternCases {
		f.Add(c.pattern, "ab.ab")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		pattern, err := ParsePattern(text)
		if err != nil {
			return
		}
		quick, _ := pattern.Matches(name)
		pattern.linear = nil
		if slow, err := pattern.Matches(name); err == nil && slow != quick {
			t.Errorf("%q on %q: %v without backtracking, %v with", text, name, quick, slow)
		}
	})
}
