package main

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/rig"
)

const (
	queueCount = 10_000
	teamCount  = 100
	// Grants hide the queues of the first teams from the reader.
	hiddenTeams = 10
)

// topology is a world with 10,000 bound queues in the vhost "/". A tenth of its grants reach the reader.
type topology struct {
	*world
	queues []string
}

func newTopology(of size) *topology {
	readerLines := max(of.grants/10, hiddenTeams)
	t := &topology{world: newWorld(size{of.tenants, of.keys, of.grants - readerLines}, fixedSeed)}
	teams := make([]string, max(teamCount, readerLines+teamCount))
	for i := range teams {
		teams[i] = t.word(8)
	}
	for i := range queueCount {
		t.queues = append(t.queues, teams[i%teamCount]+"."+t.word(10))
	}
	t.grantLines = append(t.grantLines, "g, user:reader, role:staff")
	for _, team := range append(teams[:hiddenTeams:hiddenTeams], teams[teamCount+hiddenTeams:]...) {
		t.grantLines = append(t.grantLines, "p, role:staff, vhost:/, queue:"+team+".*, read, deny")
	}
	return t
}

// login is an Authorization header.
type login string

func basic(name, password string) login {
	return login("Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password)))
}

var reader, administrator = basic("reader", "reader-password"), basic("root", "root-password")

const userSettings = `
[[users]]
name = "reader"
password = "reader-password"
tags = ["management"]
permissions = [{ vhost = "/", configure = ".*", write = ".*", read = ".*" }]

[[users]]
name = "root"
password = "root-password"
tags = ["administrator"]
`

// startManagement serves the management API on the broker of a [rabbitmq] section, or else on the embedded one.
func (s *session) startManagement(cores rig.Cores, t *topology, p policy, rabbitmq string) (*mqgate, error) {
	files, err := t.policyFiles(p)
	if err != nil {
		return nil, err
	}
	address := rig.FreeAddress()
	settings := fmt.Sprintf("[management]\nenable = true\nlisten = %q\n", address)
	if rabbitmq != "" {
		settings += "broker = \"rabbitmq\"\n" + rabbitmq
	}
	return s.startMqgate(cores, address, settings+userSettings+t.tenantSettings(), files)
}

func (l login) get(target string, want *load.Want) load.Request {
	return load.NewRequest("localhost", "GET", target, nil, want, string(l))
}

func (t *topology) upload(l login) load.Request {
	queues, bindings := make([]string, len(t.queues)), make([]string, len(t.queues))
	for i, name := range t.queues {
		queues[i] = fmt.Sprintf(`{"vhost":"/","name":%q,"durable":true}`, name)
		bindings[i] = fmt.Sprintf(`{"vhost":"/","source":"amq.direct","destination":%q,"destination_type":"queue","routing_key":%[1]q,"arguments":{}}`, name)
	}
	body := fmt.Appendf(nil, `{"queues":[%s],"bindings":[%s]}`, strings.Join(queues, ","), strings.Join(bindings, ","))
	return load.NewRequest("localhost", "POST", "/api/definitions", body, &load.Want{Statuses: []int{204}}, string(l))
}

// visibleQueue is one that the reader sees.
func (t *topology) visibleQueue() string { return t.queues[hiddenTeams] }

func (t *topology) showsQueue(minBytes int) *load.Want {
	return &load.Want{Statuses: []int{200}, Contains: fmt.Appendf(nil, "%q", t.visibleQueue()), MinBytes: minBytes}
}

func (t *topology) list(l login) load.Request {
	const leastRowBytes = 100
	return l.get("/api/queues?disable_stats=true", t.showsQueue(queueCount*leastRowBytes))
}

func (t *topology) oneQueue(l login, query string) load.Request {
	return l.get("/api/queues/%2F/"+t.visibleQueue()+query, t.showsQueue(0))
}

func (t *topology) overview(l login) load.Request {
	return l.get("/api/overview", &load.Want{Statuses: []int{200}, Contains: []byte(`"object_totals"`)})
}
