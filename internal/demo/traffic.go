package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

// habit is a request that one of the demo's callers sends again and again.
type habit struct {
	// weight is how often, beside the others.
	weight int
	// caller is a user, a key, or "" for someone who guesses.
	caller, method, path, body string
}

func push(queue string, count int) string {
	item := fmt.Sprintf(`{"queue":%q,"payload":{"demo":true}}`, queue)
	return `{"items":[` + strings.Repeat(item+",", count-1) + item + `]}`
}

func pop(queue string) string { return "/api/v1/pop/queue/" + queue + "?autoAck=true&batch=50" }

// habits leave alone the queue mail, which is the visitor's.
func habits() []habit {
	const get, post, pushPath = http.MethodGet, http.MethodPost, "/api/v1/push"
	return []habit{
		{50, "acme-app", post, pushPath, push("orders.created", 3)},
		{40, "acme-app", get, pop("orders.created"), ""},
		{8, "acme-app", get, "/api/v1/resources/queues", ""},
		{30, "globex-ingest", post, pushPath, push("clicks", 4)},
		{20, "globex-worker", get, pop("clicks"), ""},
		{12, "alice", get, "/api/queues", ""},
		{8, "alice", get, "/api/queues/prod/orders", ""},
		{8, "bob", get, "/api/queues/prod/payroll.eu", ""},
		{6, "bob", get, "/api/overview", ""},
		{6, "carol", get, "/api/queues/prod", ""},
		{4, "admin", get, "/api/exchanges", ""},

		// These are refused: by a rule, a grant, a scope, a limit, a status, a login and the route table.
		{7, "acme-app", post, pushPath, push("invoices.audit", 1)},
		{4, "carol", get, "/api/queues/prod/payroll.eu", ""},
		{2, "globex-worker", post, pushPath, push("clicks", 1)},
		{2, "globex-ingest", post, pushPath, push("clicks", 80)},
		{3, "initech-app", post, pushPath, push("reports", 1)},
		{1, "alice", get, "/api/queues/staging", ""},
		{2, "", get, pop("orders.created"), ""},
		{1, "acme-app", get, "/metrics", ""},
	}
}

// sendTraffic gives the console something to show: a burst, and then a trickle until ctx ends.
func sendTraffic(ctx context.Context, files folder) {
	const burst, round, usualPause, tide = 150, 50, 500 * time.Millisecond, 11 * time.Minute
	var weighted []habit
	for _, h := range habits() {
		for range h.weight {
			weighted = append(weighted, h)
		}
	}
	for sent, start := 0, time.Now(); ; sent++ {
		if sent%round == 0 { // so that a new rule soon meets the rare ones too
			for _, h := range habits() {
				h.send(ctx, files)
			}
		}
		pause := time.Duration(float64(usualPause) / (1 + 0.5*math.Sin(2*math.Pi*float64(time.Since(start))/float64(tide))))
		if sent < burst {
			pause /= 10
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			weighted[rand.IntN(len(weighted))].send(ctx, files) //nolint:gosec // No secret depends on it.
		}
	}
}

// send ignores the reply: many are meant to be refusals, and the visitor may change any of them.
func (h habit) send(ctx context.Context, files folder) {
	key, isKey := files.Keys[h.caller]
	if h.caller == "" {
		key, isKey = "qk_demo_guessed", true
	}
	address := files.Management.Listen
	if isKey {
		address = files.Gateway.Listen
	}
	_ = send(ctx, h.method, "http://"+address+h.path, []byte(h.body), func(r *http.Request) {
		if r.Header.Set("Content-Type", "application/json"); isKey {
			r.Header.Set("Authorization", "Bearer "+key)
		} else {
			r.SetBasicAuth(h.caller, files.Password(h.caller))
		}
	})
}
