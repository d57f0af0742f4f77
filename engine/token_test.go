package engine_test

import (
	"testing"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

func TestTokensThatDifferInOneClaimShareNoAnswer(t *testing.T) {
	files := custom(`deny contains "x" if "banned" in input.principal.tags`)
	files["grants.csv"] = withGrants("p, token:eve, *, *, *, deny\np, group:temps, *, *, *, deny\np, *, tenant:other, *, *, deny")["grants.csv"]
	state := newState(t, files)
	acme := state.Directory.Tenant("acme")
	allowed := identity.Principal{Kind: identity.KindToken, Name: "sam", Role: "consumer", Tenant: acme}
	for claim, change := range map[string]func(*identity.Principal){
		"subject": func(p *identity.Principal) { p.Name = "eve" },
		"role":    func(p *identity.Principal) { p.Role = "viewer" },
		"groups":  func(p *identity.Principal) { p.Groups = []string{"temps"} },
		"tags":    func(p *identity.Principal) { p.Tags = []string{"banned"} },
		"tenant": func(p *identity.Principal) {
			p.Tenant = &identity.Tenant{Name: "other", Status: acme.Status, Plan: acme.Plan}
		},
	} {
		refused := allowed
		change(&refused)
		first, second := pop(state, "mail"), pop(state, "mail")
		first.Principal, second.Principal = &allowed, &refused
		if !state.Decide(first).Allow || state.Decide(second).Allow {
			t.Errorf("%s: want the first token allowed, and the second refused", claim)
		}
	}
}

func TestGrantsFollowTheSubjectsOfEachRequest(t *testing.T) {
	files := withGrants("p, outsider, *, *, *, deny")
	files["caller.rego"] += "\nsubjects contains \"outsider\" if input.routing_key == \"out\"\n"
	state := newState(t, files)
	for _, key := range []string{"in", "out", "in"} {
		q := getQueue(state, "alice", "mail")
		if q.RoutingKey = key; state.Decide(q).Allow != (key == "in") {
			t.Errorf("%s: the grants were those of the request before", key)
		}
	}
}

func TestAnEntryForAVhostBeatsTheOneForAll(t *testing.T) {
	state := newState(t, shipped(nil))
	everywhere := user("any").Permissions[0]
	everywhere.Vhost = ""
	nothingInProd := identity.Permission{Vhost: "prod"}
	for _, entries := range [][]identity.Permission{{everywhere, nothingInProd}, {nothingInProd, everywhere}} {
		for vhost, want := range map[string]bool{"prod": false, "test": true} {
			q := &engine.Question{
				Time: noon, Vhost: vhost, Route: route(state, input.Management, "DELETE", "/api/queues/{vhost}/{name}"),
				Principal: &identity.Principal{Kind: identity.KindUser, Name: "u", Tags: []string{"management"}, Scoped: true, Permissions: entries},
				Objects:   []engine.Object{{Action: identity.Configure, Kind: input.Queue, Name: "mail"}},
			}
			if got := state.Decide(q).Allow; got != want {
				t.Errorf("%s under %v: allowed = %t", vhost, entries, got)
			}
		}
	}
}
