package limits_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/internal/testgate"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

var errCut = errors.New("the connection was cut")

// cuttable is a store behind a connection that can fail.
type cuttable struct {
	limits.Names
	down atomic.Bool
}

func (c *cuttable) Claim(ctx context.Context, claims []usage.Claim, now time.Time) (*usage.Claim, error) {
	if c.down.Load() {
		return nil, errCut
	}
	return c.Names.Claim(ctx, claims, now)
}

func (c *cuttable) Reconcile(ctx context.Context, listing usage.Listing) error {
	if c.down.Load() {
		return errCut
	}
	return c.Names.Reconcile(ctx, listing)
}

func TestANodeWithoutTheStoreDoesNotBringBackADeletedQueue(t *testing.T) {
	t.Parallel()
	store := &cuttable{Names: newStore(t)}
	r := cappedRig(store, 2, 2)
	fleet := r.join(t)
	want(t, r.send(pushTo("kept/1", "deleted/1")), admitted)
	store.down.Store(true)
	r.broker.remove("deleted")
	testgate.Pass(usage.Notice) // From now on another node can give its place away.
	if got := r.send(pushTo("deleted/1")); !errors.Is(got.Err, errCut) {
		t.Errorf("the deleted queue: %+v", got)
	}

	r.advance(time.Minute)
	fleet.Unlearn(nil, true, time.Now())
	r.broker.afterListing = func() { // The node forgets again just as it learns.
		r.broker.afterListing = nil
		fleet.Unlearn(nil, true, time.Now())
	}
	want(t, r.send(pushTo("kept/1")), admitted)
}

func manyQueues(prefix string, count int) (targets []string) {
	for i := range count {
		targets = append(targets, fmt.Sprint(prefix, i, "/1"))
	}
	return targets
}

func TestManyNewQueuesNeedFewListings(t *testing.T) {
	for _, queues := range []int64{identity.Unlimited, 1000} {
		for _, shared := range []bool{false, true} {
			r := cappedRig(newStore(t), queues, 1)
			if shared {
				r.join(t)
			}
			r.broker.create(pushTo("old/1"))
			want(t, r.send(pushTo(append(manyQueues("a", 100), "old/2")...)), limits.Partitions)
			want(t, r.send(pushTo(manyQueues("a", 100)...)), admitted)
			for _, target := range manyQueues("b", 100) {
				want(t, r.send(pushTo(target)), admitted)
			}
			want(t, r.send(pushTo(append(manyQueues("c", 100), "c0/2")...)), limits.Partitions)
			if asked := r.broker.listings + r.broker.partitionListings; asked > 10 {
				t.Errorf("a cap of %d queues, shared %v: the broker was asked %d times", queues, shared, asked)
			}
		}
	}
}

func TestPartitionsOfManyLostQueuesStopCounting(t *testing.T) {
	r := cappedRig(newStore(t), identity.Unlimited, 1)
	want(t, r.send(pushTo(manyQueues("q", 20)...)), admitted)
	var others []string
	for i := range 20 {
		r.broker.remove(fmt.Sprint("q", i))
		others = append(others, fmt.Sprint("q", i, "/2"))
	}
	r.advance(time.Minute)
	want(t, r.send(pushTo(others...)), admitted)
}
