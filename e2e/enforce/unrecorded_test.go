package enforce_test

import (
	"os"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestAnUnrecordedQuestionGetsNoAnswer(t *testing.T) {
	w := start(t)
	w.Stop()
	w.Write("mqgate.toml", w.Read("mqgate.toml")+"\n[audit]\nsegment_bytes = 4096\n")
	w.Start()
	// With its folder gone, the log cannot begin its next segment.
	testgate.Check(t, os.Rename(w.Path("data/audit"), w.Path("data/away")))
	testgate.Eventually(t, "the log fails", func() bool { return w.Metric("mqgate_audit_failing") == 1 })

	w.enforcer.Post(decisionPath, ask("key:full", "read queue:mail")).Expect(503)
	w.enforcer.Post("/v1/data/mqgate/filter", ask("user:bob", "", inProd, `"action":"read"`, `"resources":[{"kind":"queue","name":"mail"}]`)).Expect(503)
	w.enforcer.Post(evaluationPath, object(bob, reads, mail)).Expect(503)
	w.enforcer.Post(evaluationsPath, object(bob, reads, batch(object(mail)))).Expect(503)
	w.enforcer.Header("Content-Type", "application/x-www-form-urlencoded").Post("/v1/rabbitmq/user", "username=bob&password="+password).Expect(503)
	asProxy(w.Admin, "Bearer "+secret("full"), "GET", popMail).Get("/v1/forward-auth/gateway").Expect(503)
	asProxy(w.Admin, testgate.Basic("bob", password), "GET", "/api/queues/prod/mail").Get(managementPath).Expect(503)

	testgate.Check(t, os.Rename(w.Path("data/away"), w.Path("data/audit")))
	testgate.Eventually(t, "it answers again", func() bool { return w.enforcer.Post(evaluationPath, object(bob, reads, mail)).Status == 200 })
}
