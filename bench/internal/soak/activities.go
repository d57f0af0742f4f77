package soak

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/mqgate/mqgate/bench/internal/rig"
)

// Most steps use names, addresses or routing keys that no step has used before,
// so that anything which remembers them without a bound grows.
func (n *node) activities() []activity {
	return []activity{
		{"gateway", 40 * time.Millisecond, n.useGateway},
		{"management", 250 * time.Millisecond, n.useManagement},
		{"wire", 100 * time.Millisecond, n.askAsRabbitMQ},
		{"decisions", 100 * time.Millisecond, n.askForDecisions},
		{"forward auth", 100 * time.Millisecond, n.askAsProxy},
		{"console", 2 * time.Second, n.browse},
		{"bad clients", 100 * time.Millisecond, n.misbehave},
		{"policy reload", 30 * time.Second, n.editPolicy},
		{"API key rotation", 7 * time.Second, n.rotateKey},
		{"signing key rotation", 45 * time.Second, n.rotateSigningKey},
	}
}

func pushBody(queue string, padding int) string {
	return fmt.Sprintf(`{"items":[{"queue":%q,"payload":%q}]}`, queue, strings.Repeat("x", padding))
}

func (n *node) useGateway(i int) error {
	queue, padding := fmt.Sprint("orders.", i%50), 10
	if i%250 == 0 {
		padding = 100_000
	}
	return errors.Join(
		n.expect(200, "POST", n.gateway+"/api/v1/push", n.key(), pushBody(queue, padding)),
		n.expect(200, "GET", n.gateway+"/api/v1/pop/queue/"+queue+"?autoAck=true", n.key(), ""),
		n.expect(403, "POST", n.gateway+"/api/v1/push", n.key(), pushBody(fmt.Sprint("payroll.", i), 10)),
		n.expect(401, "GET", n.gateway+"/api/v1/resources/queues", fmt.Sprint("Bearer qk_live_wrong", i), ""),
		n.expect(200, "GET", n.gateway+"/api/v1/resources/queues", n.key(), ""),
	)
}

func (n *node) useManagement(i int) error {
	const kept = 100
	api := n.management + "/api/"
	err := errors.Join(
		n.expect(200, "POST", api+"definitions", root, fmt.Sprintf(`{"queues":[{"vhost":"/","name":"app.%d","durable":true}]}`, i)),
		n.expect(200, "POST", fmt.Sprint(api, "bindings/%2F/e/amq.topic/q/app.", i), root, fmt.Sprintf(`{"routing_key":"k.%d"}`, i)),
		n.expectText(fmt.Sprintf(`"app.%d"`, i), "GET", api+"queues", alice, ""),
		n.expect(200, "GET", api+[]string{"overview", "bindings", "exchanges", "definitions"}[i%4], root, ""),
	)
	if err == nil && i >= kept {
		err = n.expect(200, "DELETE", fmt.Sprint(api, "queues/%2F/app.", i-kept), alice, "")
	}
	return err
}

func address(i int) string { return fmt.Sprintf("10.%d.%d.%d", byte(i>>16), byte(i>>8), byte(i)) }

func (n *node) askAsRabbitMQ(i int) error {
	ask := func(want, about, form string) error {
		return n.expectText(want, "POST", n.admin+"/v1/rabbitmq/"+about, root, "username=alice&vhost=%2F&"+form)
	}
	return errors.Join(
		ask("allow", "user", "password=only-for-the-soak"),
		ask("allow", "vhost", "ip="+address(i)),
		ask("allow", "resource", fmt.Sprint("resource=queue&permission=read&name=app.", i)),
		ask("deny", "topic", fmt.Sprint("resource=topic&permission=write&name=other&routing_key=k.", i)),
	)
}

func (n *node) askForDecisions(i int) error {
	const who = `"principal":{"kind":"user","name":"alice"},"vhost":"/","action":"read"`
	queue := fmt.Sprintf(`{"kind":"queue","name":"app.%d"}`, i)
	return errors.Join(
		n.expectText(`"allow":true`, "POST", n.admin+"/v1/data/mqgate/decision", root, `{"input":{`+who+`,"resource":`+queue+`}}`),
		n.expectText(queue, "POST", n.admin+"/v1/data/mqgate/filter", root, `{"input":{`+who+`,"resources":[`+queue+`]}}`),
		n.expectText(`"decision":false`, "POST", n.admin+"/access/v1/evaluation", root, fmt.Sprintf(
			`{"subject":{"type":"user","id":"nobody-%d"},"action":{"name":"read"},"resource":{"type":"queue","id":"q","properties":{"vhost":"v%[1]d"}}}`, i)),
	)
}

func (n *node) askAsProxy(i int) error {
	ask := func(surface, authorization, target string) error {
		return n.expect(200, "GET", n.admin+"/v1/forward-auth/"+surface, authorization, "",
			"X-Mqgate-Authorization", root, "X-Forwarded-Method", "GET", "X-Forwarded-Uri", target, "X-Forwarded-For", address(i))
	}
	return errors.Join(ask("gateway", n.key(), fmt.Sprint("/api/v1/pop/queue/mail.", i)), ask("management", alice, fmt.Sprint("/api/queues/%2F/app.", i)))
}

func (n *node) browse(i int) error {
	pages := []string{
		"decisions", "decisions?principal=alice", "tail", "access", "access/who-can?object=queue:mail&in=tenant:acme&at=1s",
		"policy", "playground?as=user:alice&target=/api/queues", "tenants", "tenants/acme",
	}
	return n.expect(200, "GET", n.admin+"/console/"+pages[i%len(pages)], root, "")
}

// misbehave leaves a request half done. It then hangs up at once or, every
// other time, keeps silent for longer than the node waits.
func (n *node) misbehave(i int) error {
	head := func(line, authorization string) string {
		return line + " HTTP/1.1\r\nHost: mqgate\r\nContent-Type: application/json\r\nAuthorization: " + authorization + "\r\n"
	}
	clients := []struct{ address, sends string }{
		{n.gateway, ""},
		{n.gateway, "GET /api/v1/pop/qu"},
		{n.gateway, head("GET /api/v1/pop/queue/empty?wait=true&timeout=20000", n.key()) + "\r\n"},
		{n.gateway, head("POST /api/v1/push", n.key()) + "Content-Length: 100000\r\n\r\n{"},
		{n.gateway, head("POST /api/v1/push", n.key()) + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n"},
		{n.management, head("POST /api/definitions", root) + "Content-Length: 100000\r\n\r\n{"},
		{n.management, head("GET /api/definitions", root) + "\r\n"},
		{n.admin, head("POST /v1/data/mqgate/filter", root) + "Content-Length: 1000\r\n\r\n{"},
		{n.admin, "\x16\x03\x01 no HTTP\r\n\r\n"},
	}
	client := clients[i%len(clients)]
	conn, err := net.Dial("tcp", client.address)
	if err != nil {
		return err
	}
	time.AfterFunc([]time.Duration{50 * time.Millisecond, 7 * time.Second}[i%2], func() { _ = conn.Close() })
	_, err = conn.Write([]byte(client.sends))
	return err
}

// editPolicy saves a new rule, and every third time a broken one. The shadow
// policy changes too, or its caches would take hours to fill.
func (n *node) editPolicy(i int) error {
	text, stale := fmt.Sprintf(rules, i+1), 0
	if i%3 == 2 {
		text, stale = text+"deny contains", 1
	}
	saved := errors.Join(n.write("policies/custom.rego", text), n.write("shadow/custom.rego", fmt.Sprintf(rules, -i)))
	if err := errors.Join(saved, syscall.Kill(n.process.PID(), syscall.SIGHUP)); err != nil {
		return err
	}
	return eventually(func() error {
		return n.expectText(fmt.Sprint(`mqgate_reload_stale{part="policy"} `, stale), "GET", n.admin+"/metrics", root, "")
	})
}

// rotateKey adds a key, and takes away the one that went out of use a step ago.
func (n *node) rotateKey(int) error {
	current := n.generation.Load()
	works := func(status int, generation int64) error {
		return n.expect(status, "GET", n.gateway+"/api/v1/resources/queues", "Bearer "+secret(generation), "")
	}
	if err := n.write("keys.toml", keySettings(current)+keySettings(current+1)); err != nil {
		return err
	}
	defer n.generation.Add(1)
	return eventually(func() error { return errors.Join(works(200, current+1), works(401, current-1)) })
}

func (n *node) rotateSigningKey(int) error {
	_, err := rig.Command(n.dir, nil, n.program, "audit", "rotate-key")
	return err
}
