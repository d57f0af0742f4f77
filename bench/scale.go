package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
)

var scaleTarget = report.AtMost(1.5)

func (s *session) scale() error {
	s.report.Section("CPU with 100,000 grants, 100,000 keys and 10,000 tenants, as a multiple of that with 100 of each")
	for _, p := range policies {
		for _, measure := range []func(policy) error{s.scaleGateway, s.scaleList, s.scaleNames} {
			if err := measure(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) scaleGateway(p policy) error {
	upstream, err := startBroker()
	if err != nil {
		return err
	}
	defer upstream.stop()
	defer s.rig.Clear()
	var all []*series
	for i, size := range []size{largeSize, smallSize} {
		w := newWorld(size, fixedSeed)
		gate, err := s.startGateway(rig.ServerCore, w, p, upstream)
		if err != nil {
			return err
		}
		gate.name = [...]string{"large", "small"}[i]
		all = append(all, &series{contender: &gate.contender, requests: w.requests(smallOperations...)})
		if err := gate.warmUp(connections, all[i].requests); err != nil {
			return err
		}
	}
	if err := s.alternate(all...); err != nil {
		return err
	}
	s.compare("gateway, "+p.name, all[0], all[1], scaleTarget)
	return nil
}

func (s *session) scaleList(p policy) error {
	defer s.rig.Clear()
	var all []*series
	for i, size := range []size{largeSize, smallSize} {
		t := newTopology(size)
		gate, err := s.startManagement(rig.ServerCore, t, p, "")
		if err != nil {
			return err
		}
		gate.name = [...]string{"large", "small"}[i]
		all = append(all, &series{contender: &gate.contender, requests: []load.Request{t.list(reader)}})
		if err := gate.warmUp(1, []load.Request{t.upload(administrator)}, all[i].requests); err != nil {
			return err
		}
	}
	if err := s.alternate(all...); err != nil {
		return err
	}
	s.compare("list of 10,000 queues, "+p.name, all[0], all[1], scaleTarget)
	return nil
}

func (s *session) scaleNames(p policy) error {
	large, err := engineDecider(newWorld(largeSize, fixedSeed), p)
	if err != nil {
		return err
	}
	small, err := engineDecider(newWorld(smallSize, fixedSeed), p)
	if err != nil {
		return err
	}
	return s.raceDeciders("new name, "+p.name, scaleTarget, "large", large, "small", small)
}

func (s *session) reload() error {
	s.report.Section("From saving a change to its effect, under load, with 100,000 grants, 100,000 keys and 10,000 tenants")
	upstream, err := startBroker()
	if err != nil {
		return err
	}
	defer upstream.stop()
	defer s.rig.Clear()
	w := newWorld(largeSize, fixedSeed)
	gate, err := s.startGateway(rig.BothCores, w, namePolicy, upstream)
	if err != nil {
		return err
	}
	requests := w.requests(pop)[:20_000]
	if err := gate.warmUp(4, requests); err != nil {
		return err
	}
	for _, file := range []string{"policies/grants.csv", "mqgate.toml"} {
		var seconds []float64
		for range 3 {
			took, err := gate.timeChange(file, w, requests)
			if err != nil {
				return err
			}
			seconds = append(seconds, took.Seconds())
		}
		s.report.Add(report.Row{Name: "a line added to " + filepath.Base(file), Rounds: seconds, Unit: " s", Target: report.AtMost(2), Detail: "no request failed"})
	}
	return nil
}

// timeChange appends a deny line or a new key to a file, and keeps up the load until that shows.
func (m *mqgate) timeChange(file string, w *world, requests []load.Request) (time.Duration, error) {
	k, queue := w.keys[0], w.word(10)
	addition, effect := fmt.Sprintf("p, member, *, queue:%s, read, deny\n", queue), 403
	if file == "mqgate.toml" {
		k.name, k.secret, queue = w.word(10), "qk_live_"+w.word(43), k.tenant.queues[0]
		addition, effect = k.settings(), 200
	}
	probe := pop.make("mqgate", k.secret, queue)
	probe.Want = &load.Want{Statuses: []int{effect}}
	prober, err := load.Dial(load.Target{Address: m.address}, 1)
	if err != nil {
		return 0, err
	}
	defer prober.Close()

	err = m.appendTo(file, addition)
	for start := time.Now(); err == nil && time.Since(start) < time.Minute; {
		if _, err = m.client.For(requests, 10*time.Millisecond); err != nil {
			break
		}
		if _, notYet := prober.Once([]load.Request{probe}); notYet == nil {
			return time.Since(start), nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return 0, fmt.Errorf("the change to %s did not show: %w", file, err)
}
