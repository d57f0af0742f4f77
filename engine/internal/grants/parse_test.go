package grants

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

// read returns a file's rules without their line numbers.
func read(text string) ([]string, error) {
	parsed := parse(text)
	parsed.checkSubjects(func(word string) bool { return word == "owner" })
	var rules []string
	for _, line := range parsed.lines {
		rules = append(rules, "p|"+strings.Join(line.rule[:], "|"))
	}
	for _, link := range parsed.links {
		rules = append(rules, "g|"+link.member+"|"+link.role)
	}
	return rules, errors.Join(parsed.faults...)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []string{"p|role:Ops|vhost:Prod|queue:a,b;c|read|deny", "g|user:Bob|role:Ops"}
	for name, text := range map[string]string{
		"clean":             "p, role:Ops, vhost:Prod, \"queue:a,b;c\", read, deny\ng, user:Bob, role:Ops\n",
		"no final newline":  "p,role:Ops,vhost:Prod,\"queue:a,b;c\",read,deny\ng,user:Bob,role:Ops",
		"semicolons":        "sep=;\np;role:Ops;vhost:Prod;\"queue:a,b;c\";read;deny\ng;user:Bob;role:Ops;;;\n;;;;;\n",
		"tabs":              "p\trole:Ops\tvhost:Prod\tqueue:a,b;c\tread\tdeny\ng\tuser:Bob\trole:Ops\t\t\t\n",
		"aligned by hand":   "  p\t, role:Ops  , vhost:Prod , \"queue:a,b;c\" , read , deny \n\n \ng , user:Bob  , role:Ops\n",
		"capitals":          "P, ROLE:Ops, Vhost:Prod, \"Queue:a,b;c\", READ, Deny\nG, User:Bob, Role:Ops\n",
		"all quoted":        "\"# grants, \"\"v2\"\"\",,\n\"p\",\"role:Ops\",\"vhost:Prod\",\"queue:a,b;c\",\"read\",\"deny\"\n\"g\",\"user:Bob\",\"role:Ops\",\"\"\n",
		"title and columns": "Grants: March\n\np,subject,scope,object,action,effect\np,role:Ops,vhost:Prod,\"queue:a,b;c\",read,deny\ng,user:Bob,role:Ops\n",
		"comments":          "  # say \"no\"\np, role:Ops, vhost:Prod, \"queue:a,b;c\", read, deny # for now, \"maybe\"\ng, user:Bob, role:Ops # lead, EU\n",
	} {
		got, err := read(text)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestALineThatMayBeADenyIsNeverSkipped(t *testing.T) {
	for line, want := range map[string]string{
		`p, user:bob, vhost:v, queue:a,b, read, deny`:  "p has 6 values",
		`p, user:bob, vhost:v, queue:a, read`:          "p has 4 values",
		`p, user:bob, vhost:v, "queue:a, read, deny`:   "column",
		`pp, user:bob, vhost:v, queue:a, read, deny`:   `the line starts with "pp"`,
		`user:bob, vhost:v, queue:a, read, deny`:       `the line starts with "user:bob"`,
		`p user:bob vhost:v queue:a read deny`:         "the line starts with",
		`p, bob, vhost:v, queue:a, read, deny`:         `subject "bob"`,
		`p, users:bob, vhost:v, queue:a, read, deny`:   `subject "users:bob"`,
		`p, user: bob, vhost:v, queue:a, read, deny`:   "remove the space",
		`p, user:*, vhost:v, queue:a, read, deny`:      "a subject is not a pattern",
		`p, user:bob, prod, queue:a, read, deny`:       `scope "prod"`,
		`p, user:bob, vhost:v, payroll.*, read, deny`:  `object "payroll.*"`,
		`p, user:bob, vhost:v, queue: a, read, deny`:   "remove the space",
		`p, user:bob, vhost:v, queue:a, consume, deny`: `action "consume"`,
		`p, user:bob, vhost:v, queue:a, read, dney`:    `effect "dney"`,
		`g, bob, role:ops`:                             `subject "bob"`,
		`p, user:bob, vhost:, queue:a, read, deny`:     `scope "vhost:"`,
		`g, user:bob, role: ops`:                       "remove the space",
		`g, user:bob, role :ops`:                       "remove the space",
		`g, user:bob, role:ops-*`:                      "a role is not a pattern",
		`g, bob, ops`:                                  `subject "bob"`,
		`g, user:bob, role:ops, vhost:v`:               "g has 3 values",
	} {
		if _, err := read("# first\n" + line); err == nil || !strings.Contains(err.Error(), "grants.csv:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s on line 2", line, err, want)
		}
	}
}

func TestSubjectsThatRolesOrRegoGive(t *testing.T) {
	if _, err := read("p, contractors, *, *, *, deny\ng, user:bob, contractors\np, owner, *, *, *, allow"); err != nil {
		t.Error(err)
	}
}

// What was read, written out with every value quoted, reads as the same.
func FuzzParse(f *testing.F) {
	f.Add("p, role:a, vhost:*, \"queue:a,b\", read, deny # why\nG;User:b;role:a;;\n")
	f.Add("title\n\"p\"\t*\t*\t*\t*\tallow")
	f.Fuzz(func(t *testing.T, text string) {
		parsed := parse(text)
		if len(parsed.faults) > 0 {
			return
		}
		var written strings.Builder
		for _, line := range parsed.lines {
			written.WriteString("p")
			for _, cell := range line.rule {
				fmt.Fprintf(&written, `,"%s"`, strings.ReplaceAll(cell, `"`, `""`))
			}
			written.WriteString("\n")
		}
		again := parse(written.String())
		if len(again.faults) > 0 || len(again.lines) != len(parsed.lines) {
			t.Fatalf("%q gave %v", written.String(), again.faults)
		}
		for i, line := range parsed.lines {
			if again.lines[i].rule != line.rule {
				t.Fatalf("%q became %q", line.rule, again.lines[i].rule)
			}
		}
	})
}

func FuzzWildcard(f *testing.F) {
	for _, text := range []string{"eu.web.log", "eu.web.pay", "euXweb.log", "eu.log"} {
		f.Add(text, "eu.*.log")
	}
	f.Add("aba", "ab*ba")
	f.Add("abab", "*a*b**")
	f.Fuzz(func(t *testing.T, text, pattern string) {
		if !utf8.ValidString(text) || !utf8.ValidString(pattern) {
			return
		}
		pieces := strings.Split(pattern, "*")
		for i := range pieces {
			pieces[i] = regexp.QuoteMeta(pieces[i])
		}
		if want := regexp.MustCompile(`(?s)^` + strings.Join(pieces, ".*") + `$`).MatchString(text); wildcard(text, pattern) != want {
			t.Fatalf("wildcard(%q, %q) is not %t", text, pattern, want)
		}
	})
}
