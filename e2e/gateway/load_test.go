package gateway_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/internal/standin"
)

// The clients want more of everything than the plan allows.
const (
	crowdTenants, crowdClients, crowdRounds = 20, 10, 12

	maxQueues, wantedQueues         = 3, 4
	maxPartitions, wantedPartitions = 2, 3
	maxParked                       = 2
	maxMessages                     = 100
)

// Every queue name and payload of a tenant carries its name.
var tenantMark = regexp.MustCompile(`tenant\d\d`)

// crowd is the clients of one tenant, and what they have seen.
type crowd struct {
	*cell

	name string

	mu             sync.Mutex
	pushed, popped []string // payloads
	outcomes       map[string]int
}

func (c *crowd) queue(number int) string { return fmt.Sprintf("%s-%d", c.name, number) }

func (c *crowd) ask(conn *connection, r request, outcomes ...string) reply {
	got := conn.send(key(c.name), r)
	if !slices.Contains(outcomes, got.outcome()) {
		c.Errorf("%s: %s: %s %.200s", c.name, r.line, got.outcome(), got.body)
	}
	if slices.ContainsFunc(tenantMark.FindAllString(got.body, -1), func(mark string) bool { return mark != c.name }) {
		c.Errorf("%s received another tenant's bytes: %.500s", c.name, got.body)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes[got.outcome()]++
	for _, message := range got.deliveries() {
		c.popped = append(c.popped, string(message.Data))
	}
	return got
}

func (c *crowd) produce(conn *connection, random *rand.Rand) {
	var payloads, batch []string
	queue, partition := c.queue(random.IntN(wantedQueues)), random.IntN(wantedPartitions)
	for range 1 + random.IntN(4) {
		padding := strings.Repeat(".", []int{0, 0, 500, 20_000}[random.IntN(4)])
		payload := fmt.Sprintf(`"%s %d %s %[1]s"`, c.name, random.Uint64(), padding)
		payloads = append(payloads, payload)
		batch = append(batch, fmt.Sprintf(`{"type":"push","queue":%q,"partition":"p%d","payload":%s}`, queue, partition, payload))
	}
	send := []func(...string) request{push, push, transaction, cycle}[random.IntN(4)]
	if got := c.ask(conn, send(batch...), "200", "201", overQuota); got.status < http.StatusBadRequest {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pushed = append(c.pushed, payloads...)
	}
}

func (c *crowd) consume(conn *connection, random *rand.Rand) {
	poll := pop(c.queue(random.IntN(wantedQueues)) + "?wait=true&timeout=50&batch=3&leaseSeconds=3600")
	if messages := c.ask(conn, poll, "200", "204", overQuota, rateLimited).deliveries(); len(messages) > 0 {
		c.ask(conn, post("/api/v1/ack", messages[len(messages)-1].ack("completed")), "200")
	}
}

func (c *crowd) drainAndCheck() {
	conn := c.dial()
	var list struct {
		Queues []struct {
			Name       string
			Partitions int
		}
	}
	if err := json.Unmarshal([]byte(c.ask(conn, get(lists[0]), "200").body), &list); err != nil || len(list.Queues) != maxQueues {
		c.Errorf("%s has the queues %v (%v), want %d", c.name, list.Queues, err, maxQueues)
	}
	for _, queue := range list.Queues {
		if queue.Partitions > maxPartitions {
			c.Errorf("%s has %d partitions", queue.Name, queue.Partitions)
		}
		for more := true; more; {
			more = c.ask(conn, pop(queue.Name+"?autoAck=true"), "200", "204").status == http.StatusOK
		}
	}
	slices.Sort(c.pushed)
	slices.Sort(c.popped)
	if !slices.Equal(c.pushed, c.popped) || len(c.pushed) == 0 || len(c.pushed) > maxMessages {
		c.Errorf("%s pushed %d messages and popped %d; want the same ones, and at most %d", c.name, len(c.pushed), len(c.popped), maxMessages)
	}
	if parked := c.broker.MostParked(tenantID(c.name)); parked > maxParked {
		c.Errorf("%s had %d pops parked at once", c.name, parked)
	}
}

// Under -race the gateway is built with the race detector too.
func TestManyTenantsAtOnceStayApartAndWithinTheirPlans(t *testing.T) {
	settings := setup{limits: fmt.Sprintf("max_queues = %d\nmax_partitions_per_queue = %d\nmax_parked_pops = %d\nmonthly_messages = %d",
		maxQueues, maxPartitions, maxParked, maxMessages)}
	crowds := make([]*crowd, crowdTenants)
	for i := range crowds {
		crowds[i] = &crowd{name: fmt.Sprintf("tenant%02d", i), outcomes: map[string]int{}}
		settings.sections += tenantEntry(crowds[i].name, "active", "pro")
	}
	c := start(t, settings)

	var clients sync.WaitGroup
	for i, tenant := range crowds {
		tenant.cell = c
		for client := range crowdClients {
			conn, random := c.dial(), rand.New(rand.NewPCG(uint64(i), uint64(client)))
			clients.Go(func() {
				for range crowdRounds {
					tenant.produce(conn, random)
					tenant.consume(conn, random)
				}
			})
		}
	}
	clients.Wait()
	for _, tenant := range crowds {
		tenant.drainAndCheck()
	}

	c.gate.Stop()
	usage := c.usage()
	for _, tenant := range crowds {
		metered := standin.Counts{
			Accepted:  usage[tenant.name+" produce"].Messages + usage[tenant.name+" gated"].Messages,
			Delivered: usage[tenant.name+" consume"].Messages,
		}
		if diff := cmp.Diff(c.broker.Counts(tenantID(tenant.name)), metered); diff != "" || tenant.outcomes[overQuota] == 0 {
			t.Errorf("%s, with the outcomes %v (-broker +metered):\n%s", tenant.name, tenant.outcomes, diff)
		}
	}
}
