// Package metrics counts what a node does, for Prometheus. Every label's values
// come from the program or the policy, never from a request.
package metrics

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
)

// Metrics is a node's registry, and its pipeline's [server.Observer].
type Metrics struct {
	registry      *prometheus.Registry
	decisions     *decisions
	loginFailures *prometheus.CounterVec
	failures      *prometheus.CounterVec
}

// New returns a node's metrics. It calls status at each scrape.
func New(status func() Status) *Metrics {
	m := &Metrics{
		registry:  prometheus.NewRegistry(),
		decisions: newDecisions(),
		loginFailures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "mqgate_login_failures_total", Help: "Logins that failed, by why.",
		}, []string{"surface", "reason"}),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "mqgate_failed_requests_total", Help: "Allowed requests that ended in a 5xx status.",
		}, []string{"surface"}),
	}
	// A series that appears only with its first event hides that event from rate().
	for _, surface := range []input.Surface{input.Management, input.Gateway, input.Admin} {
		for _, reason := range []string{"missing", "malformed", "invalid", "busy"} {
			m.loginFailures.WithLabelValues(string(surface), reason)
		}
		m.failures.WithLabelValues(string(surface))
	}
	m.registry.MustRegister(m.decisions, m.loginFailures, m.failures, statusCollector(status),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Observe counts an answered request.
func (m *Metrics) Observe(call *server.Call) {
	route, ruling := call.Route, &call.Ruling
	if errand := call.Errand; errand != nil && errand.Ruling.Decision != nil {
		route, ruling = errand.Route, &errand.Ruling // as in the audit log
	}
	m.decisions.series(labels{string(route.Surface), string(route.Class), outcome(ruling), ruling.Rule}).observe(time.Since(call.Time))
	if call.LoginError != nil {
		m.loginFailures.WithLabelValues(string(route.Surface), loginFailure(call.LoginError)).Inc()
	}
	if call.HTTP.Response.StatusCode() >= fasthttp.StatusInternalServerError && ruling.Allow && ruling.Unrecorded == nil {
		m.failures.WithLabelValues(string(route.Surface)).Inc()
	}
}

func outcome(ruling *engine.Ruling) string {
	switch {
	case ruling.Unrecorded != nil:
		return "unrecorded"
	case ruling.Allow:
		return "allow"
	case ruling.Rejection != nil:
		return "rejected"
	case ruling.Refusal == engine.PolicyError:
		return "error"
	}
	return "deny"
}

func loginFailure(err error) string {
	switch {
	case errors.Is(err, authn.ErrMissing):
		return "missing"
	case errors.Is(err, authn.ErrMalformed):
		return "malformed"
	case errors.Is(err, authn.ErrBusy):
		return "busy"
	}
	return "invalid"
}

// Serve answers a scrape in Prometheus's text format.
func (m *Metrics) Serve(call *server.Call) {
	families, err := m.registry.Gather()
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(call.HTTP, family)
		}
	}
	if err != nil {
		call.HTTP.Error(err.Error(), fasthttp.StatusInternalServerError)
		return
	}
	call.HTTP.SetContentType("text/plain; version=0.0.4; charset=utf-8")
}
