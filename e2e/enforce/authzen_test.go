package enforce_test

import (
	"fmt"
	"strings"
	"testing"
)

const (
	evaluationPath  = "/access/v1/evaluation"
	evaluationsPath = "/access/v1/evaluations"

	bob     = `"subject":{"type":"user","id":"bob"}`
	reads   = `"action":{"name":"read"}`
	mail    = `"resource":{"type":"queue","id":"mail","properties":{"vhost":"prod"}}`
	payroll = `"resource":{"type":"queue","id":"payroll.eu","properties":{"vhost":"prod"}}`
	shutOut = `"context":{"client_ip":"203.0.113.9"}`
)

func object(fields ...string) string { return "{" + strings.Join(fields, ",") + "}" }

func batch(items ...string) string { return `"evaluations":[` + strings.Join(items, ",") + "]" }

func semantic(name string) string { return `"options":{"evaluations_semantic":"` + name + `"}` }

func TestAuthZEN(t *testing.T) {
	w := start(t)
	t.Run("one evaluation", func(t *testing.T) {
		const key = `"subject":{"type":"key","id":"full"}`
		for body, want := range map[string]bool{
			object(bob, reads, mail):                                       true,
			object(bob, reads, payroll):                                    false,
			object(bob, reads, mail, shutOut):                              false,
			object(bob, reads, mail, batch()):                              true,
			object(bob, reads, mail, `"new":{"a":1}`, `"context":{"x":2}`): true,

			object(reads, mail, `"subject":{"type":"user","id":"nobody"}`):                                        false,
			object(reads, mail, `"subject":{"type":"user","id":"bob","properties":{"ip_address":"203.0.113.9"}}`): false,
			object(reads, payroll, `"subject":{"type":"user","id":"bob","properties":{"tags":["finance"]}}`):      false,
			object(key, reads, `"resource":{"type":"queue","id":"mail","properties":{"tenant":"acme"}}`):          true,
			object(key, reads, `"resource":{"type":"queue","id":"mail","properties":{"tenant":"basic"}}`):         false,
		} {
			for _, path := range []string{evaluationPath, evaluationsPath} {
				reply := w.enforcer.For(t).Post(path, body)
				reply.Expect(200, fmt.Sprintf(`{"decision":%v,`, want), `"decision_id":"`+w.Record(reply).ID)
			}
		}
	})

	t.Run("batches", func(t *testing.T) {
		yes, no := object(mail), object(payroll)
		for body, want := range map[string]string{
			object(batch(yes, no, yes), bob, reads):                                     "[{true} {false} {true}]",
			object(batch(yes, no, yes), bob, reads, semantic("execute_all")):            "[{true} {false} {true}]",
			object(batch(yes, no, yes), bob, reads, semantic("deny_on_first_deny")):     "[{true} {false}]",
			object(batch(yes, "{}", yes), bob, reads, semantic("deny_on_first_deny")):   "[{true} {false}]",
			object(batch(no, yes, yes), bob, reads, semantic("permit_on_first_permit")): "[{false} {true}]",
			object(batch(yes, "{}", yes), bob, reads):                                   "[{true} {false} {true}]",
			object(batch(object(bob, reads, mail))):                                     "[{true}]",

			// An item's own part replaces the default whole.
			object(bob, reads, mail, shutOut, batch("{}", `{"context":{}}`)):                     "[{false} {true}]",
			object(bob, reads, mail, batch(`{"resource":{"type":"queue","id":"mail"}}`)):         "[{false}]",
			object(bob, reads, payroll, batch("{}", `{"subject":{"type":"user","id":"alice"}}`)): "[{false} {true}]",
		} {
			var got struct{ Evaluations []struct{ Decision bool } }
			if w.enforcer.For(t).Post(evaluationsPath, body).Expect(200).JSON(&got); fmt.Sprint(got.Evaluations) != want {
				t.Errorf("%s\ngot %v, want %s", body, got.Evaluations, want)
			}
		}
		w.enforcer.For(t).Post(evaluationsPath, object(bob, reads, batch("{}"))).Expect(200, `"error":{"status":400,"message":"a resource with`)
		w.enforcer.For(t).Post(evaluationsPath, object(bob, reads, batch(yes), semantic("some"))).Expect(400, "want execute_all")
		w.enforcer.For(t).Post(evaluationsPath, object(batch(strings.Repeat("{},", 10_000)+"{}"))).Expect(400, "more than 10000")
	})

	t.Run("errors", func(t *testing.T) {
		for _, body := range []string{
			"", "{", "[]", object(reads, mail), object(bob, mail), object(bob, reads), object(bob, bob, reads, mail),
			object(`"subject":{"id":"bob"}`, reads, mail), object(`"subject":{"type":"user"}`, reads, mail), object(`"subject":"bob"`, reads, mail),
			object(bob, `"action":{}`, mail), object(bob, `"action":{"name":1}`, mail), object(bob, `"action":{"name":"can_fly"}`, mail),
			object(bob, reads, `"resource":{"type":"queue"}`), object(bob, reads, `"resource":{"type":"queue","id":"payroll.eu"}`),
		} {
			w.enforcer.For(t).Header("Content-Type", "application/json").Post(evaluationPath, body).Expect(400)
		}
		good := object(bob, reads, mail)
		w.enforcer.For(t).Header("Content-Type", "text/plain").Post(evaluationPath, good).Expect(400, "Content-Type")
		w.enforcer.For(t).Header("Content-Type", "Application/JSON; charset=utf-8").Post(evaluationPath, good).Expect(200)
	})

	t.Run("the request id comes back with any status", func(t *testing.T) {
		client, good := w.enforcer.For(t).Header("X-Request-ID", "r-7"), object(bob, reads, mail)
		for status, id := range map[int]string{
			200: client.Post(evaluationPath, good).Expect(200).Header.Get("X-Request-ID"),
			400: client.Post(evaluationsPath, "{").Expect(400).Header.Get("X-Request-ID"),
			401: client.Basic("bob", password).Post(evaluationPath, good).Expect(401).Header.Get("X-Request-ID"),
			403: client.Basic("viewer", password).Post(evaluationPath, good).Expect(403).Header.Get("X-Request-ID"),
		} {
			if id != "r-7" {
				t.Errorf("status %d came with the id %q", status, id)
			}
		}
	})

	t.Run("metadata", func(t *testing.T) {
		const path = "/.well-known/authzen-configuration"
		base := w.Admin.URL()
		w.enforcer.For(t).Get(path).Expect(200, `"policy_decision_point":"`+base+`"`, base+evaluationPath+`"`, base+evaluationsPath+`"`)
		w.enforcer.For(t).Header("X-Forwarded-Proto", "https").Get(path).Expect(200, `"policy_decision_point":"https://`)
	})
}
