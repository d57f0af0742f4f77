package database_test

import (
	"testing"

	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/domain/topology"
)

func TestARolledBackTopologyIsNoticedAfterAsManyChanges(t *testing.T) {
	db := open(t, t.TempDir())
	created := func(broker *embedded.Broker, name string) bool {
		queues := []*topology.Queue{{Vhost: "/", Name: name, Durable: true}}
		return must(broker.Declare(t.Context(), topology.Objects{Queues: queues})).Queues[0].Created
	}
	node := openBroker(t, db)
	created(node, "lost")
	must(db.ExecContext(t.Context(), `DELETE FROM topology_queues; UPDATE topology_revision SET revision = 1`))
	created(openBroker(t, db), "later")
	if created(node, "later") || !created(node, "lost") {
		t.Error("the node goes by the topology from before the rollback")
	}
}
