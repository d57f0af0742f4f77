package analysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheToolsAgreeWithTheListeners(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			w.writePolicy("policies")
			w.reload(t)
			since := testgate.Moment()
			first := w.observe()
			then := testgate.Moment()
			w.checkCases(t, first)
			w.checkExplain(t, first, func(r request, _ answer) []string { return r.explainArgs() })
			w.checkWhoCan(t, first)

			w.writePolicy("candidate")
			diff := w.Run("policy", "diff", "candidate", "--json")
			flips := w.Run("policy", "replay", "candidate", "--each", "--since", since, "--until", then)
			w.Write("policies/custom.rego", w.Read("candidate/custom.rego"))
			w.Write("policies/grants.csv", w.Read("candidate/grants.csv"))
			w.reload(t)
			second := w.observe()
			checkDiff(t, diff.Stdout, first, second)
			checkFlips(t, flips.Stdout, first, second)
			if diff.Code != 1 || flips.Code != 1 {
				t.Errorf("diff exits %d, and replay %d", diff.Code, flips.Code)
			}

			w.Configure(w.config())
			w.reload(t)
			w.writePolicy("policies")
			w.Restart()
			since3 := testgate.Moment()
			w.checkCases(t, w.observe())
			w.checkWhoCan(t, first, "--at", then)
			w.checkExplain(t, first, func(_ request, a answer) []string { return []string{"--id", a.id} })
			run(t, w.Gate, 0, "policy", "replay", "policies")
			run(t, w.Gate, 0, "policy", "replay", "policies", "--recorded", "--since", since3)
			checkFlips(t, run(t, w.Gate, 1, "policy", "replay", "candidate", "--recorded", "--each", "--since", since, "--until", then), first, second)
		})
	}
}

func (w *world) reload(t *testing.T) {
	t.Helper()
	if !w.Reload() {
		t.Fatal("the reload failed")
	}
}

// checkCases has every answer explained in one run, as a case.
func (w *world) checkCases(t *testing.T, answers map[request]answer) {
	t.Helper()
	cases := "cases:\n"
	for r, a := range answers {
		method, target := r.line()
		cases += fmt.Sprintf("- as: %s\n  request: %s %s\n", r.principal, method, target)
		if method == "POST" {
			cases += "  objects: queue:" + r.queue + "\n"
		}
		if !a.allowed {
			cases += fmt.Sprintf("  expect: deny\n  status: %d\n", a.status)
			continue
		}
		if cases += "  expect: allow\n"; r.isList() {
			rows := map[bool][]string{}
			for _, queue := range queues {
				shown := slices.Contains(a.rows, queue)
				rows[shown] = append(rows[shown], "queue:"+queue)
			}
			cases += fmt.Sprintf("  shows: [%s]\n  hides: [%s]\n", strings.Join(rows[true], ", "), strings.Join(rows[false], ", "))
		}
	}
	w.Write("policies/cases.yaml", cases)
	if out := run(t, w.Gate, 0, "check"); !strings.Contains(out, fmt.Sprint(len(answers), " cases passed")) {
		t.Error(out)
	}
}

func (r request) explainArgs() []string {
	method, target := r.line()
	if method == "POST" {
		return []string{"--as", r.principal, method, target, "--object", "queue:" + r.queue}
	}
	return []string{"--as", r.principal, method, target}
}

func (w *world) checkExplain(t *testing.T, answers map[request]answer, args func(request, answer) []string) {
	t.Helper()
	all := everyRequest()
	lists := slices.DeleteFunc(everyRequest(), func(r request) bool { return !r.isList() })
	for i := range 8 {
		r := pick(w, [][]request{all, all, lists}[i%3]...)
		a := answers[r]
		e := decode[struct {
			Status int
			Lists  []struct{ Shown, Hidden int }
		}](t, run(t, w.Gate, exitCode(!a.allowed), append([]string{"explain", "--json"}, args(r, a)...)...))
		if e.Status != a.status && (e.Status != 0 || !a.allowed) ||
			a.allowed && r.isList() && (e.Lists[0].Shown != len(a.rows) || e.Lists[0].Hidden != len(queues)-len(a.rows)) {
			t.Errorf("%v: the listener said %v, and explain %v", r, a, e)
		}
	}
}

type way struct {
	Action string
	Routes []string
}

func (w *world) checkWhoCan(t *testing.T, answers map[request]answer, more ...string) {
	t.Helper()
	type holder struct {
		Principal string
		Through   []way
	}
	for _, target := range [][2]string{{"read", "vhost:prod"}, {"configure", "vhost:test"}, {"read", "tenant:t0"}, {"write", "tenant:t1"}} {
		action, scope, queue := target[0], target[1], pick(w, queues...)
		reach := decode[struct{ Principals []holder }](t, run(t, w.Gate, 0, append([]string{"who-can", action, "queue:" + queue, "--in", scope, "--json"}, more...)...))
		for r, a := range answers {
			listed := slices.ContainsFunc(reach.Principals, func(h holder) bool {
				return h.Principal == r.principal && slices.ContainsFunc(h.Through, func(w way) bool { return slices.Contains(w.Routes, r.route) })
			})
			if r.action == action && r.scope == scope && r.queue == queue && listed != a.allowed {
				t.Errorf("%v %v: the listener said %d, and who-can %v", r, more, a.status, listed)
			}
		}
	}
}

func checkDiff(t *testing.T, output string, before, after map[request]answer) {
	t.Helper()
	diff := decode[struct {
		Changes []struct {
			Gain                        bool
			Principals, Scopes, Objects []string
			Through                     []way
		}
	}](t, output)
	check := func(r request, was, is bool) {
		changed, gain := false, false
		for _, c := range diff.Changes {
			if slices.Contains(c.Principals, r.principal) && slices.Contains(c.Scopes, r.scope) && (r.queue == "" || slices.Contains(c.Objects, "queue:"+r.queue)) &&
				slices.ContainsFunc(c.Through, func(w way) bool { return w.Action == r.action && slices.Contains(w.Routes, r.route) }) {
				changed, gain = true, c.Gain
			}
		}
		if changed != (was != is) || changed && gain != is {
			t.Errorf("%v went from %v to %v, and the diff says changed %v, gain %v", r, was, is, changed, gain)
		}
	}
	for r, was := range before {
		check(r, was.allowed, after[r].allowed)
		for i := 0; r.isList() && i < len(queues); i++ {
			check(request{r.principal, r.scope, r.route, "read", queues[i]}, slices.Contains(was.rows, queues[i]), slices.Contains(after[r].rows, queues[i]))
		}
	}
}

func checkFlips(t *testing.T, output string, before, after map[request]answer) {
	t.Helper()
	effects := map[string][]string{}
	for line := range strings.Lines(output) {
		flip := decode[struct{ ID, Effect string }](t, line)
		effects[flip.ID] = append(effects[flip.ID], flip.Effect)
	}
	for r, was := range before {
		var want []string
		is := after[r]
		lacks := func(rows []string) func(string) bool {
			return func(row string) bool { return !slices.Contains(rows, row) }
		}
		if was.allowed != is.allowed {
			want = []string{map[bool]string{true: "allowed", false: "refused"}[is.allowed]}
		} else {
			if slices.ContainsFunc(is.rows, lacks(was.rows)) {
				want = append(want, "rows_allowed")
			}
			if slices.ContainsFunc(was.rows, lacks(is.rows)) {
				want = append(want, "rows_refused")
			}
		}
		if slices.Sort(effects[was.id]); !slices.Equal(effects[was.id], want) {
			t.Errorf("%v went from %v to %v, and the replay says %v", r, was, is, effects[was.id])
		}
	}
}
