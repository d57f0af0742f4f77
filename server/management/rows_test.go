package management

import (
	"testing"

	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
)

func TestQueueRowEscapesNamesAndOmitsWhatIsUnknown(t *testing.T) {
	got := string(encodeQueue(&topology.Queue{Vhost: "/", Name: "a\"\\\n\xffé", Type: topology.Classic, Policy: "p", Ready: topology.Counted(2)}))
	want := `{"vhost":"/","name":"a\"\\\n` + "\ufffd" + `é","type":"classic","durable":false,"auto_delete":false,"exclusive":false,` +
		`"arguments":{},"policy":"p","messages":2,"messages_ready":2}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTotalsFollowTheCountsAndTheView(t *testing.T) {
	var cache totalsCache
	one, both := &engine.View{Shown: []int32{1}}, &engine.View{Shown: []int32{0, 1}}
	for ready := range int64(3) {
		snapshot := topology.NewSnapshot(topology.Cluster{}, topology.Objects{Queues: []*topology.Queue{
			{Name: "a", Ready: topology.Counted(10)}, {Name: "b", Ready: topology.Counted(ready)},
		}})
		for range 2 {
			if few, all := cache.of(snapshot, one).messages.Ready.N, cache.of(snapshot, both).messages.Ready.N; few != ready || all != ready+10 {
				t.Errorf("got %d and %d, want %d and %d", few, all, ready, ready+10)
			}
		}
	}
}
