package engine_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

func examples(path, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestTheManualsExamplesDoWhatItSays(t *testing.T) {
	rego := examples("../docs/policy.md", "rego")
	files := shipped(engine.Files{"a.rego": rego[0], "b.rego": rego[1], "c.rego": rego[2], "grants.csv": examples("../docs/policy.md", "csv")[0]})
	if _, err := engine.Load(t.Context(), files, engine.Options{}); err != nil {
		t.Fatal(err)
	}
	if inFolder := examples("../policies/README.md", "rego"); inFolder[0] != rego[0] {
		t.Error("the policy folder's README has another payroll rule")
	}

	state := newState(t, files)
	contractor := &user("carol", "management", "contractor").Principal
	for want, change := range map[string]func(*engine.Question){
		"the user's tag opens the route":  func(*engine.Question) {},
		"payroll is for the finance team": func(q *engine.Question) { q.Objects[0].Name = "payroll.eu" },
		"a grant denies it": func(q *engine.Question) {
			q.Principal, q.Objects[0].Name = state.Directory.Principal(identity.KindUser, "bob"), "a,b"
		},
		"definitions are for the office network": func(q *engine.Question) {
			q.Principal, q.Route = identity.Open, route(state, input.Management, "GET", "/api/definitions")
		},
		"no changes at the weekend":        func(q *engine.Question) { q.Objects[0].Action, q.Time = identity.Configure, noon.Add(-24*time.Hour) },
		"contractors see only the sandbox": func(q *engine.Question) { q.Principal = contractor },
		"the user's tag opens":             func(q *engine.Question) { q.Principal, q.Objects = contractor, nil },
	} {
		q := getQueue(state, "alice", "orders")
		change(q)
		if got := state.Decide(q).Reasons; len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
