package gateway

import (
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestPolls(t *testing.T) {
	const refused, immediate = "refused", "immediate"
	for query, want := range map[string]string{
		"":                                 immediate,
		"wait=false&timeout=99999":         immediate,
		"await=true&x=wait=true":           immediate,
		"wait=true&timeout=20000":          "20s wait=true&timeout=20000",
		"%77ait=%74rue&timeout=5":          "5ms %77ait=%74rue&timeout=5",
		"a=%41&time%6Fut=20001&wait=true":  "20s a=%41&timeout=20000&wait=true",
		"wait=true":                        "20s wait=true&timeout=20000",
		"wait=true&timeout=" + manyNines:   "20s wait=true&timeout=20000",
		"wait=true&timeout=" + hugeThenBad: refused,
		"wait=1":                           refused,
		"wait=false&w%61it=true":           refused,
		"timeout=1&timeout=1":              refused,
		"wait=true&timeout=-1":             refused,
		"wait=true&timeout=":               refused,
	} {
		p, err := readPoll(query, 20*time.Second)
		got := p.wait.String() + " " + query
		switch {
		case err != nil:
			got = refused
		case !p.parks:
			got = immediate
		case p.lowered:
			got = p.wait.String() + " " + string(p.appendLowered(nil, query))
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}

const (
	manyNines   = "99999999999999999999999"
	hugeThenBad = manyNines + "x"
)

func FuzzFindParameter(f *testing.F) {
	for _, query := range []string{"queue=a+b%2B", "q%75eue=a&queue=b", "&&queue&x=", "queue=%ff"} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		// The broker gives a semicolon no meaning, and net/url refuses it.
		values, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
		if err != nil {
			return
		}
		want := values["queue"]
		got, err := findParameter(query, "queue")
		if bad := len(want) > 1 || !utf8.ValidString(values.Get("queue")); bad != (err != nil) {
			t.Fatalf("%q has %q: %v", query, want, err)
		}
		if err == nil && (got.given != (len(want) == 1) || got.value != values.Get("queue")) {
			t.Fatalf("%q has %q, not %+v", query, want, got)
		}
	})
}

func TestAParameterIsFoundHoweverItsNameIsEscaped(t *testing.T) {
	for _, query := range []string{"sink+queue=mail", "sink%20queue=mail"} {
		if got, err := findParameter(query, "sink queue"); err != nil || got.value != "mail" {
			t.Errorf("%s gives %+v, %v", query, got, err)
		}
	}
}
