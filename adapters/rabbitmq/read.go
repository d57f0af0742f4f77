package rabbitmq

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mqgate/mqgate/domain/topology"
)

// liveCounts has the broker ask each queue for its counts. Its statistics cost
// more to list, and would already be five seconds old.
const liveCounts = "?disable_stats=true&enable_queue_totals=true"

type queueName struct{ vhost, name string }

func (b *Broker) readVhosts(ctx context.Context) (*topology.Snapshot, topology.Depth, error) {
	snapshot, err := b.read(ctx, topology.Vhosts)
	return snapshot, topology.Vhosts, err
}

func (b *Broker) readWanted(ctx context.Context) (snapshot *topology.Snapshot, depth topology.Depth, err error) {
	if depth = b.wanted(); depth > topology.Vhosts {
		snapshot, err = b.read(ctx, depth)
	}
	return snapshot, depth, err
}

// read returns the broker's topology down to a depth.
func (b *Broker) read(ctx context.Context, depth topology.Depth) (*topology.Snapshot, error) {
	if err := b.client.checkAccount(ctx); err != nil {
		return nil, err
	}
	var (
		overview  overviewRow
		vhosts    []vhostRow
		limits    []limitsRow
		exchanges []exchangeRow
		queues    []*topology.Queue
		bindings  []bindingRow
	)
	reading, ctx := errgroup.WithContext(ctx)
	get := func(from topology.Depth, target string, into any) {
		if depth >= from {
			reading.Go(func() error { return b.client.get(ctx, target, into) })
		}
	}
	if depth >= topology.Queues {
		reading.Go(func() (err error) { queues, err = b.readQueues(ctx); return err })
	}
	get(topology.Vhosts, "vhosts?disable_stats=true", &vhosts)
	get(topology.Vhosts, "vhost-limits", &limits)
	get(topology.Exchanges, "exchanges?disable_stats=true", &exchanges)
	get(topology.Queues, "overview?columns=cluster_name,exchange_types,object_totals", &overview)
	get(topology.Whole, "bindings", &bindings)
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	objects := topology.Objects{
		Vhosts: convert(vhosts, (*vhostRow).vhost), Exchanges: convert(exchanges, (*exchangeRow).exchange),
		Queues: queues, Bindings: convert(bindings, (*bindingRow).binding),
	}
	setLimits(objects.Vhosts, limits)
	return consistent(overview.cluster(), objects, depth), nil
}

// checkAccount keeps out an account whose lists would silently leave vhosts out.
func (c *Client) checkAccount(ctx context.Context) error {
	var self struct {
		Tags []string `json:"tags"`
	}
	switch err := c.get(ctx, "whoami", &self); {
	case statusOf(err) == http.StatusUnauthorized:
		return fmt.Errorf("the service account %q needs the right password and the tag administrator: %w", c.options.Username, err)
	case err == nil && !slices.Contains(self.Tags, "administrator"):
		return fmt.Errorf("the service account %q needs the tag administrator", c.options.Username)
	default:
		return err
	}
}

func (b *Broker) readQueues(ctx context.Context) ([]*topology.Queue, error) {
	var rows []queueRow
	if err := b.client.get(ctx, "queues"+liveCounts, &rows); err != nil {
		return nil, err
	}
	queues := slices.DeleteFunc(convert(rows, (*queueRow).queue), b.isProbe)
	consumers, known, err := b.client.Consumers(ctx)
	if err != nil || !known {
		return queues, err
	}
	counts := map[queueName]int64{}
	for _, consumer := range consumers {
		counts[queueName{consumer.Vhost, consumer.Queue}]++
	}
	for _, queue := range queues {
		queue.Consumers = topology.Counted(counts[queueName{queue.Vhost, queue.Name}])
	}
	return queues, b.countStreams(ctx, queues)
}

// countStreams fills in the counts of streams, which only the statistics have.
func (b *Broker) countStreams(ctx context.Context, queues []*topology.Queue) error {
	streams := map[string]map[string]*topology.Queue{}
	for _, queue := range queues {
		if queue.Type == topology.Stream {
			if streams[queue.Vhost] == nil {
				streams[queue.Vhost] = map[string]*topology.Queue{}
			}
			streams[queue.Vhost][queue.Name] = queue
		}
	}
	for vhost, named := range streams {
		var rows []queueRow
		err := b.client.get(ctx, path("queues", vhost)+"?columns=name,messages_ready,messages_unacknowledged", &rows)
		if err != nil && statusOf(err) != http.StatusNotFound {
			return err
		}
		for _, row := range rows {
			if stream := named[row.Name]; stream != nil {
				stream.Ready, stream.Unacked = count(row.Ready), count(row.Unacked)
			}
		}
	}
	return nil
}

func setLimits(vhosts []*topology.Vhost, limits []limitsRow) {
	byVhost := map[string]topology.Arguments{}
	for _, row := range limits {
		byVhost[row.Vhost] = row.Value.value
	}
	for _, vhost := range vhosts {
		vhost.Limits = byVhost[vhost.Name]
	}
}

// consistent leaves out what lacks its vhost or an end: the lists were not read
// at one instant.
func consistent(cluster topology.Cluster, all topology.Objects, depth topology.Depth) *topology.Snapshot {
	vhosts := topology.NewSnapshot(cluster, topology.Objects{Vhosts: all.Vhosts})
	ends := vhosts.With(topology.Objects{
		Exchanges: slices.DeleteFunc(all.Exchanges, func(e *topology.Exchange) bool { return vhosts.Vhost(e.Vhost) == nil }),
		Queues:    slices.DeleteFunc(all.Queues, func(q *topology.Queue) bool { return vhosts.Vhost(q.Vhost) == nil }),
	}, topology.Objects{})
	if depth < topology.Whole {
		return ends
	}
	bindings := slices.DeleteFunc(all.Bindings, func(b *topology.Binding) bool {
		return b.Source == topology.DefaultExchange || !hasEnds(ends, b)
	})
	for _, queue := range ends.Queues {
		bindings = append(bindings, queue.DefaultBinding())
	}
	return ends.With(topology.Objects{Bindings: bindings}, topology.Objects{})
}

func hasEnds(s *topology.Snapshot, b *topology.Binding) bool {
	return s.Exchange(b.Vhost, b.Source) != nil && s.Has(b.Vhost, b.DestinationType, b.Destination)
}

// sharing returns fresh with the rows of old that have not changed, or old
// itself if none has, so that what readers have worked out about them stays good.
func sharing(old, fresh *topology.Snapshot) *topology.Snapshot {
	objects := topology.Objects{
		Vhosts:    shareRows(old.Vhosts, fresh.Vhosts, func(a, b *topology.Vhost) bool { return reflect.DeepEqual(a, b) }),
		Exchanges: shareRows(old.Exchanges, fresh.Exchanges, equal),
		Queues:    shareRows(old.Queues, fresh.Queues, equal),
		Bindings:  shareRows(old.Bindings, fresh.Bindings, equal),
	}
	if slices.Equal(objects.Vhosts, old.Vhosts) && slices.Equal(objects.Exchanges, old.Exchanges) &&
		slices.Equal(objects.Queues, old.Queues) && slices.Equal(objects.Bindings, old.Bindings) &&
		reflect.DeepEqual(old.Cluster, fresh.Cluster) {
		return old
	}
	return topology.NewSnapshot(fresh.Cluster, objects)
}

func equal[T comparable](a, b *T) bool { return *a == *b }

// shareRows returns a new list, since a snapshot sorts the one that it is given.
func shareRows[T interface{ Compare(T) int }](old, fresh []T, same func(a, b T) bool) []T {
	shared := slices.Clone(fresh)
	for i, row := range fresh {
		for len(old) > 0 && old[0].Compare(row) < 0 {
			old = old[1:]
		}
		if len(old) > 0 && same(old[0], row) {
			shared[i] = old[0]
		}
	}
	return shared
}
