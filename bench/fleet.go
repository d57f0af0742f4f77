package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/valkey"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/internal/testfleet"
)

// fleetPlans change the rates of the usual plan. The closer a tenant's traffic
// comes to its rate, the more often a node reports it.
var fleetPlans = []struct {
	name  string
	rates *strings.Replacer
}{
	{"rates far above the load", strings.NewReplacer()},
	{"100 requests a second, burst 200", strings.NewReplacer(
		"requests_per_second = 1_000_000", "requests_per_second = 100", "request_burst = 2_000_000", "request_burst = 200")},
}

func (s *session) fleet() error {
	s.report.Section("The CPU of one node of three for small pushes, pops and acks, as a multiple of a single node's")
	for _, plan := range fleetPlans {
		if err := s.raceFleet(plan.name, plan.rates); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) raceFleet(name string, rates *strings.Replacer) error {
	stores, err := testfleet.Start() // on the load's core, like this process
	if err != nil {
		return err
	}
	defer stores.Close()
	cluster, err := stores.NewCluster()
	if err != nil {
		return err
	}
	upstream, err := startBroker()
	if err != nil {
		return err
	}
	defer upstream.stop()
	defer s.rig.Clear()
	leave, err := standInForNodes(cluster.ValkeyURL, 2)
	defer leave()
	if err != nil {
		return err
	}

	w := newWorld(usualSize, fixedSeed)
	upstream.host(w)
	files, err := w.policyFiles(shippedPolicy)
	if err != nil {
		return err
	}
	requests := w.requests(smallOperations...)
	var both []*series
	for _, section := range []string{cluster.Section(), ""} {
		address := rig.FreeAddress()
		gate, err := s.startMqgate(rig.ServerCore, address, section+gatewaySettings(address, upstream)+rates.Replace(w.tenantSettings()), files)
		if err == nil {
			err = gate.warmUp(connections, requests)
		}
		if err != nil {
			return err
		}
		both = append(both, &series{contender: &gate.contender, requests: requests})
	}
	both[0].contender.name, both[1].contender.name = "in a fleet", "single"
	return s.measureFleet(name, cluster, both[0], both[1])
}

func (s *session) measureFleet(name string, cluster testfleet.Cluster, inFleet, single *series) error {
	before, err := readStoreWork(cluster)
	if err != nil {
		return err
	}
	began := time.Now()
	// The usual rounds are too few to tell a difference of a tenth.
	longer := *s
	longer.Rounds *= 4
	if err := longer.alternate(inFleet, single); err != nil {
		return err
	}
	after, err := readStoreWork(cluster)
	if err != nil {
		return err
	}
	s.compare(name, inFleet, single, report.AtMost(1.1))
	requests := float64(inFleet.contender.timed)
	fmt.Fprintf(s.report.Out, "    For 10,000 requests, %.1f calls to Valkey and %.1f ms of its CPU. %.1f transactions a second in PostgreSQL.\n",
		1e4*(after.valkeyCalls-before.valkeyCalls)/requests, 10*(after.valkeyMicros-before.valkeyMicros)/requests,
		(after.transactions-before.transactions)/time.Since(began).Seconds())
	return nil
}

// standInForNodes sends the heartbeats of idle nodes, which make the measured one's blocks smaller.
func standInForNodes(url string, count int) (leave func(), err error) {
	ctx, stop := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	leave = func() { stop(); beating.Wait() }
	for range count {
		counters, err := valkey.Open(url)
		if err != nil {
			return leave, err
		}
		beating.Go(func() {
			defer counters.Close()
			for ctx.Err() == nil {
				_, _ = counters.Exchange(ctx, usage.Report{}) // Had Valkey failed, reading its work would too.
				select {
				case <-ctx.Done():
				case <-time.After(3 * time.Second):
				}
			}
		})
	}
	return leave, nil
}

// storeWork is what the stores say that they have done.
type storeWork struct{ valkeyCalls, valkeyMicros, transactions float64 }

func readStoreWork(cluster testfleet.Cluster) (work storeWork, err error) {
	ctx := context.Background()
	client, err := valkeygo.NewClient(valkeygo.MustParseURL(cluster.ValkeyURL))
	if err != nil {
		return work, err
	}
	defer client.Close()
	stats, err := client.Do(ctx, client.B().Info().Section("commandstats").Build()).ToString()
	if err != nil {
		return work, err
	}
	_, stats, _ = strings.Cut(stats, "cmdstat_evalsha:")
	if _, err := fmt.Sscanf(stats, "calls=%f,usec=%f", &work.valkeyCalls, &work.valkeyMicros); err != nil {
		return work, fmt.Errorf("reading Valkey's statistics: %w", err)
	}
	db, err := database.OpenPostgresReadOnly(ctx, cluster.PostgresURL)
	if err != nil {
		return work, err
	}
	defer db.Close()
	const query = `SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()`
	err = db.QueryRowContext(ctx, query).Scan(&work.transactions)
	return work, err
}
