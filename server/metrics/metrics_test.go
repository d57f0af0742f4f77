package metrics

import (
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

func allowedCall() *server.Call {
	call := &server.Call{HTTP: new(fasthttp.RequestCtx)}
	call.Time, call.Route = time.Now(), &engine.Route{Surface: input.Gateway, Route: input.Route{Class: "produce"}}
	call.Ruling.Decision = &engine.Decision{Rule: "gateway.rego:40"}
	call.Ruling.Allow = true
	return call
}

func TestCountingAllocatesNothing(t *testing.T) {
	m, call := New(nil), allowedCall()
	if allocations := testing.AllocsPerRun(100, func() { m.Observe(call) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestSeriesAreBoundedAndLoseNoDecision(t *testing.T) {
	const rules = 1000
	d := newDecisions()
	for i := range rules {
		d.series(labels{"gateway", "read", "deny", "site.rego:" + strconv.Itoa(i)}).observe(time.Duration(i+1) * time.Millisecond)
	}
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(d)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	counters, total := families[0].GetMetric(), 0.0
	for _, counter := range counters {
		total += counter.GetCounter().GetValue()
	}
	if len(counters) != maxSeriesPerClass+1 || total != rules {
		t.Errorf("%d series count %v decisions", len(counters), total)
	}
	for _, bucket := range families[1].GetMetric()[0].GetHistogram().GetBucket() {
		if want := min(uint64(bucket.GetUpperBound()*1000), rules); bucket.GetCumulativeCount() != want {
			t.Errorf("up to %v s: %d, want %d", bucket.GetUpperBound(), bucket.GetCumulativeCount(), want)
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	m, call := New(nil), allowedCall()
	for b.Loop() {
		m.Observe(call)
	}
}
