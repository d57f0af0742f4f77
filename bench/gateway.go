package main

import (
	"errors"
	"fmt"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
)

func (s *session) besideProxy() error {
	s.report.Section("The gateway's CPU for a small request, as a multiple of a bare fasthttp proxy's")
	for _, p := range policies {
		target := report.AtMost(1.5)
		if p == shippedPolicy {
			target = report.AtMost(1.25)
		}
		w := newWorld(usualSize, fixedSeed)
		for _, op := range smallOperations {
			if err := s.raceProxy(w, p, target, op.name, w.requests(op), wholeSegments); err != nil {
				return err
			}
		}
	}
	w := newWorld(usualSize, s.Seed)
	return s.raceProxy(w, shippedPolicy, report.AtMost(1.25), fmt.Sprint("all three, seed ", s.Seed), w.requests(smallOperations...), wholeSegments)
}

func (s *session) largePush() error {
	s.report.Section("The gateway's CPU for a large push, as a multiple of a bare fasthttp proxy's")
	for _, p := range policies {
		w := newWorld(usualSize, fixedSeed)
		// With the same queue names, the tenants share a few large bodies.
		for i := range w.tenants {
			w.tenants[i].queues = w.tenants[0].queues
		}
		op := w.batch()
		var requests []load.Request
		for _, k := range w.keys[:2*len(w.tenants)] {
			requests = append(requests, op.make("mqgate", k.secret, k.tenant.queues[len(requests)%2]))
		}
		if err := s.raceProxy(w, p, report.AtMost(2), op.name, requests, usualRounds); err != nil {
			return err
		}
	}
	return nil
}

// raceLength says when a race ends.
type raceLength bool

const (
	usualRounds raceLength = false
	// wholeSegments goes on until mqgate has just compressed its log. That work
	// comes in bursts, and one more or less would move a small request's cost by 4%.
	wholeSegments raceLength = true
)

// raceProxy has a new mqgate and the bare proxy take turns on one workload.
func (s *session) raceProxy(w *world, p policy, target report.Target, name string, requests []load.Request, length raceLength) error {
	upstream, err := startBroker()
	if err != nil {
		return err
	}
	defer upstream.stop()
	defer s.rig.Clear()
	gate, err := s.startGateway(rig.ServerCore, w, p, upstream)
	if err != nil {
		return err
	}
	proxy, err := s.startPeer("proxy", upstream, nil)
	if err != nil {
		return err
	}
	ours, theirs := &series{contender: &gate.contender, requests: requests}, &series{contender: proxy, requests: requests}
	if err := errors.Join(gate.warmUp(connections, requests), proxy.warmUp(connections, requests)); err != nil {
		return err
	}
	if length == wholeSegments {
		gate.owes = gate.untilCompressed(s.Rounds)
	}
	if err := s.alternate(ours, theirs); err != nil {
		return err
	}
	s.compare(name+", "+p.name, ours, theirs, target)
	return nil
}

func (s *session) besideOPA() error {
	s.report.Section("The CPU of OPA-based gateways for small pushes, pops and acks, as a multiple of mqgate's")
	for _, p := range policies {
		if err := s.raceOPA(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) raceOPA(p policy) error {
	w := newWorld(usualSize, fixedSeed)
	upstream, err := startBroker()
	if err != nil {
		return err
	}
	defer upstream.stop()
	defer s.rig.Clear()
	files, err := w.peerFiles(p)
	if err != nil {
		return err
	}
	gate, err := s.startGateway(rig.ServerCore, w, p, upstream)
	if err != nil {
		return err
	}
	embedded, err := s.startPeer("embedded-opa", upstream, files)
	if err != nil {
		return err
	}
	nginx, err := s.startNginx(w, upstream, files)
	if err != nil {
		return err
	}
	requests := w.requests(smallOperations...)
	var all []*series
	for _, c := range []*contender{&gate.contender, nginx, embedded} {
		if err := w.checkRefusals(c, p); err != nil {
			return err
		}
		// The peers remember nothing, so a short warm-up does for them.
		warmUp := requests
		if c != &gate.contender {
			warmUp = requests[:3000]
		}
		if err := c.warmUp(connections, warmUp); err != nil {
			return err
		}
		all = append(all, &series{contender: c, requests: requests})
	}
	if err := s.alternate(all...); err != nil {
		return err
	}
	s.compare("nginx and an OPA server, "+p.name, all[1], all[0], report.AtLeast(12))
	s.compare("fasthttp with OPA inside, "+p.name, all[2], all[0], report.AtLeast(3.5))
	return nil
}

// checkRefusals makes sure that a contender really decides.
func (w *world) checkRefusals(c *contender, p policy) error {
	refused := []load.Request{pop.make("mqgate", "qk_live_unknown", "mail")}
	for _, k := range w.keys {
		if len(k.grants) > 0 && k.grants[0].Object == "queue:*.audit" {
			refused = append(refused, push.make("mqgate", k.secret, "mail.audit"))
			break
		}
	}
	if p == namePolicy {
		refused = append(refused, pop.make("mqgate", w.keys[0].secret, "payroll.eu"))
	}
	for _, request := range refused {
		client, err := load.Dial(load.Target{Address: c.address}, 1)
		if err != nil {
			return err
		}
		request.Want = &load.Want{Statuses: []int{401, 403}}
		_, err = client.Once([]load.Request{request})
		if client.Close(); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}
