package main

import (
	"encoding/base64"
	"fmt"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

const enforcerSettings = `
[[admin.users]]
name = "enforcer"
password = "only-for-the-benchmark"
tags = ["enforcer"]
`

var enforcerLogin = "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("enforcer:only-for-the-benchmark"))

// The documents that have the decision, grants included.
const (
	mqgateDecision = "/v1/data/mqgate/decision/allow"
	peerDecision   = "/v1/data/peer/allow"
)

func (s *session) decisionEndpoint() error {
	s.report.Section("The CPU of an OPA server that logs its decisions, as a multiple of the decision endpoint's")
	for _, p := range policies {
		if err := s.raceDecisions(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) raceDecisions(p policy) error {
	defer s.rig.Clear()
	w := newWorld(usualSize, fixedSeed)
	policyFiles, err := w.policyFiles(p)
	if err != nil {
		return err
	}
	peerFiles, err := w.peerFiles(p)
	if err != nil {
		return err
	}
	// OPA leaves out the result of a rule that does not hold, so a refusal is checked through this one.
	peerFiles["policy/refused.rego"] = "package peer\n\nrefused if not allow\n"
	gate, err := s.startMqgate(rig.ServerCore, "", enforcerSettings+w.tenantSettings(), policyFiles)
	if err != nil {
		return err
	}
	opa, err := s.startOPA(peerFiles)
	if err != nil {
		return err
	}

	questions := w.questions()
	ours := &series{contender: &gate.contender, requests: askAll(mqgateDecision, questions, `"result":true`)}
	theirs := &series{contender: opa, requests: askAll(peerDecision, questions, `"result":true`)}
	refused := w.refusedQuestions(p)
	for address, requests := range map[string][]load.Request{
		gate.address: askAll(mqgateDecision, refused, `"result":false`),
		opa.address:  askAll("/v1/data/peer/refused", refused, `"result":true`),
	} {
		for _, request := range requests {
			if _, err := sendOnce(address, request); err != nil {
				return err
			}
		}
	}
	if err := gate.warmUp(connections, ours.requests); err != nil {
		return err
	}
	// OPA remembers nothing, so a short warm-up does for it.
	if err := opa.warmUp(connections, theirs.requests[:3000]); err != nil {
		return err
	}
	if err := s.alternate(ours, theirs); err != nil {
		return err
	}
	s.compare("push, pop and ack, "+p.name, theirs, ours, report.AtLeast(15))
	return nil
}

// question is the body that both get. It is the policy's whole input, so that
// OPA need not look the key up. mqgate reads the names in it, and does.
func (w *world) question(k *key, route int, queue string) []byte {
	r, caller := peerRoutes[route], k.forPeers()
	document := input.Document{
		Surface: input.Gateway, Route: r.route, Effects: r.effects, Principal: caller.Principal, Tenant: caller.Tenant,
		ClientIP: fmt.Sprint("127.1.0.", 1+w.random.IntN(connections)),
	}
	if r.action != "" {
		document.Action, document.Resource = identity.Action(r.action), &input.Resource{Kind: input.Queue, Name: queue, Permitted: true}
	}
	return []byte(`{"input":` + asJSON(document) + `}`)
}

// questions has every key ask about each route, in a random order.
func (w *world) questions() (bodies [][]byte) {
	for i := range w.keys {
		k := &w.keys[i]
		for route := range peerRoutes {
			bodies = append(bodies, w.question(k, route, k.tenant.queues[i/len(w.tenants)%len(k.tenant.queues)]))
		}
	}
	w.random.Shuffle(len(bodies), func(i, j int) { bodies[i], bodies[j] = bodies[j], bodies[i] })
	return bodies
}

// refusedQuestions are pushes which show that a contender really decides.
func (w *world) refusedQuestions(p policy) (bodies [][]byte) {
	if p == namePolicy {
		bodies = append(bodies, w.question(&w.keys[0], 0, "payroll.eu"))
	}
	for i, k := range w.keys {
		if len(k.grants) > 0 && k.grants[0].Object == "queue:*.audit" {
			return append(bodies, w.question(&w.keys[i], 0, "mail.audit"))
		}
	}
	return bodies
}

func askAll(path string, bodies [][]byte, result string) []load.Request {
	want := &load.Want{Statuses: []int{200}, Contains: []byte(result)}
	requests := make([]load.Request, len(bodies))
	for i, body := range bodies {
		requests[i] = load.NewRequest("mqgate", "POST", path, body, want, enforcerLogin)
	}
	return requests
}
