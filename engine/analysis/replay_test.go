package analysis_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// limited is a request that has nothing more to tell, and that a limit may turn away.
type limited struct{ rejection error }

func (limited) Describe() error { return nil }
func (l limited) Admit() error  { return l.rejection }

// traffic is a gate with its log.
type traffic struct {
	log   *audit.Log
	gate  *engine.Gate
	state *engine.State
}

func newTraffic(t testing.TB, live *analysis.Policy) *traffic {
	log := must(audit.Open(audit.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = log.Close() })
	r := &traffic{log, engine.NewGate(log), live.State}
	if err := r.gate.Announce(r.state); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *traffic) pop(key int, queue string, request limited) engine.Ruling {
	return r.gate.Judge(r.state, &engine.Question{
		Time: time.Now(), Principal: r.state.Directory.Principals()[key], Method: "GET", Path: "/api/v1/pop/queue/" + queue,
		Route:   r.state.Revision.Route(input.Gateway, input.Route{Method: "GET", Pattern: "/api/v1/pop/queue/{queue}"}),
		Objects: []engine.Object{{Action: "read", Kind: input.Queue, Name: queue}},
	}, request)
}

func (r *traffic) replay(t testing.TB, baseline, candidate *engine.Revision) *analysis.Replay {
	archive := must(analysis.OpenArchive(t.Context(), r.log.Reader()))
	return must(archive.Replay(t.Context(), analysis.ReplayOptions{Candidate: candidate, Baseline: baseline, Listeners: listeners}))
}

func TestARequestOverALimitWasAllowedByThePolicy(t *testing.T) {
	live := policyOf(shippedWith("", ""), fleet(1, 1))
	r := newTraffic(t, live)
	id := r.pop(0, "a", limited{&engine.Rejection{Refusal: "rate_limited", Limit: "requests_per_second"}}).ID
	if replay := r.replay(t, nil, live.Revision); replay.Records != 1 || replay.Flipped != 0 {
		t.Errorf("unchanged: %+v", replay)
	}
	if replay := r.replay(t, live.Revision, policyOf(shippedWith("", "p, *, *, *, *, deny"), live.Directory).Revision); replay.Flipped != 1 {
		t.Errorf("denied: %+v", replay)
	}
	if e := must(must(analysis.OpenArchive(t.Context(), r.log.Reader())).Explain(t.Context(), id, listeners)); e.Allow || e.Status != 429 || len(e.Notes) > 0 {
		t.Errorf("explained: %+v", e)
	}
}

func TestReplayNamesRequestsByTheCandidatesRouteTable(t *testing.T) {
	const grants = "p, *, *, queue:a, write, deny\n"
	live := policyOf(shippedWith("", grants), fleet(1, 1))
	r := newTraffic(t, live)
	r.pop(0, "a", limited{})
	r.pop(0, "b", limited{})
	const table = "routes/gateway/data.yaml"
	for _, change := range []struct {
		from, to string
		flips    int
	}{
		{`{action: read, kind: queue, from: path`, `{action: write, kind: queue, from: path`, 1},
		{`"/api/v1/pop/queue/{queue}", class: consume`, `"/api/v1/pop/queue/{queue}", class: blocked`, 2},
		{`"/api/v1/pop/queue/{queue}"`, `"/api/v2/pop/queue/{queue}"`, 2},
	} {
		files := shippedWith("", grants)
		files[table] = strings.Replace(files[table], change.from, change.to, 1)
		candidate := policyOf(files, live.Directory)
		if replay := r.replay(t, live.Revision, candidate.Revision); replay.Flipped != change.flips {
			t.Errorf("%s: %d flips", change.to, replay.Flipped)
		}
		diff := must(analysis.Diff(t.Context(), live, candidate, &analysis.Known{}, noon, nil))
		lost := attempt{"key:k0", "tenant:t0", "GET /api/v1/pop/queue/{queue}", "a", "read"}
		if len(diff.Routes) == 0 || !slices.ContainsFunc(diff.Changes, lost.in) {
			t.Errorf("%s: %+v", change.to, diff)
		}
	}
}

func TestAShadowThatCannotKeepUpIsSkipped(t *testing.T) {
	live := policyOf(shippedWith("", ""), fleet(1, 1))
	r := newTraffic(t, live)
	slow := policyOf(shippedWith(`deny contains "slow" if {
		some i in numbers.range(1, 10000); some j in numbers.range(1, 10000)
		i * j == count(input.resource.name) - 100
	}`, ""), live.Directory)
	var counts analysis.ShadowCounts
	shadow := must(analysis.StartShadow(slow.Revision, listeners, r.log, &counts))
	r.gate.SetWitness(shadow)
	const requests = 5000
	for i := range requests {
		if !r.pop(0, fmt.Sprint("q", i), limited{}).Allow {
			t.Fatal("the live answer changed")
		}
	}
	shadow.Close()
	if compared, skipped := counts.Compared.Load(), counts.Skipped.Load(); compared+skipped != requests || compared > 100 || counts.Disagreed.Load() != compared {
		t.Errorf("compared %d, skipped %d, disagreed %d", compared, skipped, counts.Disagreed.Load())
	}
}

func BenchmarkReplay(b *testing.B) {
	const records, keys = 200_000, 10_000
	var grants strings.Builder
	for i := range keys {
		fmt.Fprintf(&grants, "p, key:k%d, tenant:t%d, queue:secret%d*, *, deny\n", i, i%1000, i)
	}
	live := policyOf(shippedWith("", grants.String()), fleet(keys, 1000))
	r := newTraffic(b, live)
	for i := range records {
		r.pop(i*7919%keys, fmt.Sprint("q", i%997), limited{})
	}
	files := shippedWith(`deny contains "no" if endswith(input.resource.name, "77")`, grants.String())
	b.Run("mqgate", func(b *testing.B) {
		for b.Loop() {
			r.replay(b, live.Revision, must(engine.Compile(files, engine.Options{})))
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
	})
	b.Run("a prepared query for each", func(b *testing.B) {
		options := []func(*rego.Rego){rego.Query("data.mqgate.decision")}
		for name, text := range files {
			if strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego") {
				options = append(options, rego.Module(name, text))
			}
		}
		query := must(rego.New(options...).PrepareForEval(b.Context()))
		document := must(ast.InterfaceToValue(must(r.log.Reader().Newest(b.Context(), audit.Filter{}, 1))[0].Input()))
		for b.Loop() {
			must(query.Eval(b.Context(), rego.EvalParsedInput(document)))
		}
	})
}
