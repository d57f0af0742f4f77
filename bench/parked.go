package main

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
)

func (s *session) parkedPops() error {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	// A parked pop takes two descriptors, and the other load some too.
	count := int(min(10_000, (files.Max-400)/2))
	s.report.Section("With %d parked pops (10,000, or as many as the limit of open files allows)", count)
	for _, p := range policies {
		if err := s.park(p, count); err != nil {
			return err
		}
	}
	return nil
}

// park compares a node that holds parked pops with its twin that holds none.
func (s *session) park(p policy, count int) error {
	upstream, err := startBroker()
	if err != nil {
		return err
	}
	defer upstream.stop()
	defer s.rig.Clear()
	w := newWorld(usualSize, fixedSeed)
	requests := w.requests(smallOperations...)
	var twins [2]*series
	for i := range twins {
		gate, err := s.startGateway(rig.ServerCore, w, p, upstream)
		if err != nil {
			return err
		}
		twins[i] = &series{contender: &gate.contender, requests: requests}
		if err := gate.warmUp(connections, requests); err != nil {
			return err
		}
	}

	finish, err := parkPops(w, twins[0].contender.address, upstream, count)
	for range s.Rounds {
		for _, twin := range twins {
			if err == nil {
				err = twin.takeTurn(s.Turn)
			}
		}
	}
	with, withErr := twins[0].contender.processes[0].Resident()
	without, withoutErr := twins[1].contender.processes[0].Resident()
	if err := errors.Join(err, withErr, withoutErr, finish()); err != nil {
		return err
	}
	s.report.Add(report.Row{
		Name: "memory for each, " + p.name, Rounds: []float64{float64(with-without) / float64(count) / 1024}, Unit: " KiB", Target: report.AtMost(48),
		Detail: fmt.Sprintf("%d MiB resident under load | %d MiB with none", with>>20, without>>20),
	})
	s.report.Add(report.Row{
		Name: "other requests' p99, " + p.name, Rounds: report.Ratios(twins[0].p99Millis, twins[1].p99Millis), Target: report.AtMost(2),
		Detail: fmt.Sprintf("%.1f ms | %.1f ms with none", report.Median(twins[0].p99Millis), report.Median(twins[1].p99Millis)),
	})
	return nil
}

// parkPops returns once all pops wait at the broker. finish, which must be
// called, has the broker answer them, and checks that each gets its message.
func parkPops(w *world, address string, upstream *broker, count int) (finish func() error, err error) {
	client, err := load.Dial(load.Target{Address: address}, count)
	if err != nil {
		return func() error { return nil }, err
	}
	polls := make([]load.Request, count)
	for i := range polls {
		k := w.keys[i%len(w.keys)]
		polls[i] = gatewayRequest("mqgate", "GET", "/api/v1/pop/queue/"+k.tenant.queues[0]+"?wait=true&timeout=90000", k.secret, "", nil, popped)
	}
	answered := make(chan error, 1)
	go func() {
		_, err := client.Once(polls)
		answered <- err
	}()
	finish = func() error {
		defer client.Close()
		close(upstream.release)
		return <-answered
	}
	for start := time.Now(); upstream.parked.Load() < int64(count); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			return finish, fmt.Errorf("only %d pops reached the broker", upstream.parked.Load())
		}
	}
	return finish, nil
}
