package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
)

// Status is how a node stands at the moment of a scrape.
type Status struct {
	Ready     bool
	State     *engine.State
	Policy    Policy
	Reloads   Reloads
	Audit     audit.Stats
	Listeners []Listener
	Fleet     Fleet
	// ParkedPops is the long polls that wait at the gateway.
	ParkedPops int64
	// UpstreamErrors counts the gateway's failed calls to its broker, by kind.
	UpstreamErrors map[string]uint64
	// ShippingLag is how far the fleet's copy of the audit log is behind.
	ShippingLag time.Duration
}

// Reloads is how the reloads have gone.
type Reloads struct {
	// Last is zero before the first.
	Last                     time.Time
	ConfigStale, PolicyStale bool
	Failures                 uint64
}

// Listener is one that the configuration enables.
type Listener struct {
	Name        string
	Up          bool
	Connections int
	// CertificateExpires is zero without TLS.
	CertificateExpires time.Time
}

type statusCollector func() Status

// Describe describes nothing, since a node has no status before it has started.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (status statusCollector) Collect(metrics chan<- prometheus.Metric) {
	s, out := status(), sink(metrics)
	out.gauge("ready", "Whether /readyz answers 200.", flag(s.Ready))
	out.gauge("parked_pops", "Long polls that wait at the gateway.", float64(s.ParkedPops))
	for kind, count := range s.UpstreamErrors {
		out.counter("upstream_errors_total", "The gateway's calls to its broker that failed.", count, label{"kind", kind})
	}

	stats := s.State.Revision.Stats()
	out.gauge("revision_info", "The live revision of the policy.", 1, label{"revision", s.State.Revision.ID()})
	out.gauge("directory_info", "The live version of users, keys and tenants.", 1, label{"directory", s.State.Directory.Version()})
	out.gauge("grant_lines", "Lines of the live grants.", float64(stats.GrantLines))
	const misses = "Answers that no cache had, since the live revision was loaded."
	out.counter("cache_misses_total", misses, stats.RegoEvaluations, label{"evaluator", "rego"})
	out.counter("cache_misses_total", misses, stats.CasbinEvaluations, label{"evaluator", "casbin"})

	const stale = "Whether the files failed to load, so that an older version is live."
	out.gauge("reload_stale", stale, flag(s.Reloads.ConfigStale), label{"part", "config"})
	out.gauge("reload_stale", stale, flag(s.Reloads.PolicyStale), label{"part", "policy"})
	out.counter("reload_failures_total", "Reloads that failed in whole or in part.", s.Reloads.Failures)
	out.gauge("reload_timestamp_seconds", "When the last reload ended, or 0.", timestamp(s.Reloads.Last))

	s.Policy.collect(out)
	s.Fleet.collect(out)

	out.counter("audit_records_total", "Records written to the audit log.", s.Audit.Records)
	out.counter("audit_errors_total", "Records that could not be written.", s.Audit.Errors)
	out.counter("audit_summarised_total", "Refusals that a flood put into summaries.", s.Audit.Summarised)
	out.gauge("audit_failing", "Whether the last write to the audit log failed.", flag(s.Audit.Failing))
	out.gauge("audit_lag_seconds", "Age of the oldest record that is not yet synced to disk.", s.Audit.UnsyncedLag.Seconds())
	out.gauge("audit_shipping_lag_seconds", "How far the audit log's copy in PostgreSQL is behind, or 0 on a single node.", s.ShippingLag.Seconds())
	out.gauge("audit_free_bytes", "Room left on the audit log's file system.", float64(s.Audit.FreeBytes))

	for _, l := range s.Listeners {
		name := label{"listener", l.Name}
		out.gauge("listener_up", "Whether an enabled listener has bound its address.", flag(l.Up), name)
		out.gauge("connections", "Open connections of clients.", float64(l.Connections), name)
		if !l.CertificateExpires.IsZero() {
			out.gauge("certificate_expiry_timestamp_seconds", "When the certificate in use expires.", timestamp(l.CertificateExpires), name)
		}
	}
}

type label struct{ name, value string }

type sink chan<- prometheus.Metric

func (s sink) gauge(name, help string, value float64, labels ...label) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s sink) counter(name, help string, value uint64, labels ...label) {
	s.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func (s sink) send(kind prometheus.ValueType, name, help string, value float64, labels []label) {
	fixed := prometheus.Labels{}
	for _, l := range labels {
		fixed[l.name] = l.value
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("mqgate_"+name, help, nil, fixed), kind, value)
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMicro()) / 1e6
}
