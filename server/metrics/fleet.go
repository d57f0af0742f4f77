package metrics

// Fleet is how a node stands with its fleet's stores. It is zero on a single node.
type Fleet struct {
	Nodes                     int64
	Alone                     bool
	ValkeyCalls, ValkeyErrors uint64

	PostgresFailing               bool
	PostgresBusy                  int
	PostgresErrors, PostgresWaits uint64
}

func (f Fleet) collect(out sink) {
	out.gauge("fleet_nodes", "The gateways of the fleet that this one last heard of, itself included, or 0.", float64(f.Nodes))
	out.gauge("valkey_failing", "Whether the node keeps to its part of each limit, because it has lost Valkey.", flag(f.Alone))
	out.counter("valkey_calls_total", "Reports sent to Valkey.", f.ValkeyCalls)
	out.counter("valkey_errors_total", "Reports to Valkey that failed.", f.ValkeyErrors)
	out.gauge("postgres_failing", "Whether the last poll of PostgreSQL failed.", flag(f.PostgresFailing))
	out.counter("postgres_errors_total", "Polls of PostgreSQL that failed.", f.PostgresErrors)
	out.gauge("postgres_busy_connections", "Connections to PostgreSQL that are in use.", float64(f.PostgresBusy))
	out.counter("postgres_waits_total", "Calls to PostgreSQL that had to wait for a connection.", f.PostgresWaits)
}
