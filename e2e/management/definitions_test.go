package management_test

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"
	"mime/multipart"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/internal/testgate"
)

type report struct {
	Error, Reason      string
	Applied, Unapplied int
	Report             []struct {
		Kind, Vhost, Name, Reason string
		Applied                   bool
	}
}

// expectReport imports a document. Each wanted finding is "kind name: " and a
// part of its reason, with a leading + if it was applied.
func expectReport(t *testing.T, client testgate.Client, document string, applied int, want ...string) report {
	t.Helper()
	var got report
	reply := client.Post("/api/definitions", document).Expect(400, `"error":"bad_request"`)
	reply.JSON(&got)
	if len(got.Report) != len(want) || got.Applied != applied {
		t.Fatalf("got %s\nwant %d applied and the findings %q", reply.Body, applied, want)
	}
	unapplied := 0
	for i, finding := range got.Report {
		subject := "+" + finding.Kind + " " + finding.Name
		if !finding.Applied {
			subject, unapplied = subject[1:], unapplied+1
		}
		if wanted, reason, _ := strings.Cut(want[i], ": "); subject != wanted || !strings.Contains(finding.Reason, reason) {
			t.Errorf("finding %d is %s: %s, want %s", i, subject, finding.Reason, want[i])
		}
	}
	expectEqual(t, "unapplied", got.Unapplied, unapplied)
	return got
}

func TestOneRefusalNeverStopsTheRest(t *testing.T) {
	g := startFilled(t, setup{api: "core"})
	admin := g.as("root")
	const document = `{
		"bindings": [
			{"vhost":"v","source":"x","destination":"last","destination_type":"queue"},
			{"vhost":"v","source":"x","destination":"bad","destination_type":"queue"},
			{"vhost":"v","source":"x","destination":"last"}],
		"queues": [
			{"vhost":"v","name":"tagged","arguments":{"owner":"ops"}},
			{"vhost":"v","name":"bad","arguments":{"x-message-ttl":-1}},
			{"vhost":"prod","name":"app.retry","auto_delete":true},
			{"vhost":"prod","name":"payroll.eu","arguments":{"owner":"hr"}},
			{"vhost":"missing","name":"lost"},
			{"name":"homeless"},
			{"vhost":"v","name":"last"}],
		"exchanges": [{"vhost":"v","name":"x","type":"fanout"},{"vhost":"v","name":"odd","type":"x-no-such-type"}],
		"vhosts": [{"name":"v","limits":{"max-queues":5}}],
		"policies": [{"vhost":"v","name":"p"}],
		"parameters": [{"vhost":"v","name":"up","component":"federation-upstream"},{"vhost":"v","name":"op","component":"operator_policy"}],
		"global_parameters": [{"name":"cluster_name","value":"c"}],
		"topic_permissions": [{"vhost":"v","user":"root"}],
		"exchange": [{"name":"misspelt"}]}`
	findings := []string{
		"exchange odd: exchange type 'x-no-such-type'",
		"+queue tagged: 'owner' is kept but has no effect",
		"queue bad: {value_negative,-1}",
		"queue app.retry: inequivalent arg 'auto_delete'",
		"queue payroll.eu: another value of the argument 'owner'",
		`queue lost: Please create virtual host "missing"`,
		`queue homeless: "vhost" is missing`,
		"binding x -> bad: no queue 'bad' in vhost 'v'",
		`binding x -> last: "destination_type" is missing`,
		"vhost_limit limits: not supported",
		"policy p: policies are not supported",
		"parameter up: not supported",
		"operator_policy op: not supported",
		"global_parameter cluster_name: not supported",
		"topic_permission root: not supported",
		"unknown exchange: no list of this name",
	}
	first := expectReport(t, admin, document, 5, findings...)
	expectEqual(t, "reason", first.Reason, first.Report[0].Reason)
	expectList(t, admin, "/api/bindings/v", ">last", ">tagged", "x>last")
	admin.Get("/api/queues/v/tagged").Expect(200, `"owner":"ops"`)

	export := admin.Get("/api/definitions").Body
	expectReport(t, admin, document, 5, append(findings[:1:1], findings[2:]...)...)
	expectEqual(t, "the export after a second import", admin.Get("/api/definitions").Body, export)

	warned := expectReport(t, admin, `{"queues":[{"vhost":"v","name":"w","arguments":{"x-mesage-ttl":5}}]}`, 1, "+queue w: x-mesage-ttl")
	expectEqual(t, "reason", warned.Reason, warned.Report[0].Reason)
}

func TestWhatRealExportsHaveIsPassedOver(t *testing.T) {
	g := start(t, setup{api: "core", users: root})
	admin := g.as("root")
	admin.Post("/api/definitions", `{"rabbit_version":"3.8.8","users":null,"policies":null,"topic_permissions":[],
		"global_parameters":[{"name":"cluster_tags","value":[]},{"name":"internal_cluster_id","value":"id"}],
		"vhosts":[{"name":"/"},{"name":"v","limits":[],"metadata":{"description":"","tags":[],"default_queue_type":"undefined"}}],
		"exchanges":[{"vhost":"v","name":"amq.rabbitmq.log","type":"topic"},{"vhost":"v","name":"amq.rabbitmq.trace","type":"topic"},
			{"vhost":"v","name":"h","type":"headers"}],
		"queues":[{"vhost":"v","name":"q"},{"vhost":"v","name":"lazy","type":"classic","arguments":{"x-queue-type":"classic","x-queue-mode":"lazy"}}],
		"bindings":[{"vhost":"v","source":"h","destination":"q","destination_type":"queue","arguments":{"k":"a"}},
			{"vhost":"v","source":"h","destination":"q","destination_type":"queue","arguments":{"k":"b","n":9007199254740993,"f":0.5}},
			{"vhost":"v","source":"h","destination":"lazy","destination_type":"queue"}]}`).Expect(204)
	admin.Get("/api/queues/v/q").Expect(200, `"type":"classic"`, `"durable":true`, `"auto_delete":false`, `"arguments":{`)
	admin.Get("/api/exchanges/v/h").Expect(200, `"auto_delete":false`, `"internal":false`, `"arguments":{}`)
	admin.Get("/api/bindings/v/e/h/q/lazy").Expect(200, `"routing_key":""`, `"arguments":{}`)
	for _, target := range []string{"/api/bindings/v/e/h/q/q", "/api/definitions"} {
		admin.Get(target).Expect(200, `{"k":"a"}`, `{"f":0.5,"k":"b","n":9007199254740993}`)
	}

	export := admin.Get("/api/definitions").Body
	admin.Post("/api/definitions", export).Expect(204)
	expectEqual(t, "the export after importing it", admin.Get("/api/definitions").Body, export)
}

func rabbitHash(algorithm func() hash.Hash, password string) string {
	salt, digest := []byte("salt"), algorithm()
	digest.Write(append(salt, password...))
	return base64.StdEncoding.EncodeToString(digest.Sum(salt))
}

func TestUsersAreComparedAndNeverWritten(t *testing.T) {
	readOnly := `configure = "", write = "", read = ".*"`
	g := startFilled(t, setup{api: "core", users: user("bob", `"monitoring", "management"`, entry("prod", readOnly), entry("", anything)) + user("app", "")})
	admin := g.as("root")
	bob := func(fields string) string { return `{"users":[{"name":"bob",` + fields + `}]}` }
	const tags = `"tags":"management, monitoring"`
	for _, document := range []string{
		bob(`"tags":["management","monitoring"]`),
		bob(tags + `,"password":"` + password + `"`),
		bob(tags + `,"password_hash":"` + rabbitHash(sha256.New, password) + `"`),
		bob(tags + `,"password_hash":"` + rabbitHash(sha512.New, password) + `","hashing_algorithm":"rabbit_password_hashing_sha512"`),
		`{"users":[{"name":"app","tags":""}],"permissions":[{"user":"bob","vhost":"prod","configure":"","write":"","read":".*"}]}`,
	} {
		admin.Post("/api/definitions", document).Expect(204)
	}
	expectReport(t, admin, bob(`"tags":"administrator"`), 0, "user bob: edit tags")
	expectReport(t, admin, bob(tags+`,"password_hash":"`+rabbitHash(sha256.New, "other")+`"`), 0, "user bob: another password")
	expectReport(t, admin, bob(tags+`,"password_hash":"aGFzaA==","hashing_algorithm":"rabbit_password_hashing_md5"`), 0, "user bob: rabbit_password_hashing_md5")
	expectReport(t, admin, bob(tags+`,"password_hash":"aGFzaA==","hashing_algorithm":"home_made"`), 0, "user bob: home_made")
	expectReport(t, admin, `{"users":[{"name":"eve","password":"`+password+`","tags":"administrator"}],
		"permissions":[{"user":"bob","vhost":"prod","configure":".*","write":"","read":".*"}]}`, 0, "user eve: [[users]]", "permission bob: edit permissions")
	g.as("eve").Get("/api/overview").Expect(401)

	export := admin.Get("/api/definitions").Expect(200, `{"name":"app","tags":[]}`, `"rabbit_version":"4.3.4"`,
		`"permissions":[{"user":"bob","vhost":"prod","configure":"","write":"","read":".*"}]`,
		`"topic_permissions":[]`, `"policies":[]`, `"parameters":[]`, `"global_parameters":[]`).Body
	if secret := regexp.MustCompile(`password|hash|sha256|amq\.|"source":""`).FindString(export); secret != "" {
		t.Errorf("the export holds %q", secret)
	}
}

func TestPolicyDecidesEachEntryOfAnImport(t *testing.T) {
	g := startFilled(t, setup{api: "core", users: user("deployer", `"administrator"`, ""), files: hidPayroll})
	g.grant("p, user:deployer, vhost:prod, queue:fixed.*, configure, deny", "p, user:deployer, vhost:prod, exchange:archive, write, deny")
	const document = `{
		"queues":[{"vhost":"prod","name":"fixed.q"},{"vhost":"prod","name":"payroll.us"},{"vhost":"prod","name":"free"},
			{"vhost":"prod","name":"spills","arguments":{"x-dead-letter-exchange":"archive"}},{"vhost":"prod","name":"pay\nroll.us"}],
		"bindings":[{"vhost":"prod","source":"payroll.runs","destination":"free","destination_type":"queue"},
			{"vhost":"prod","source":"events","destination":"archive","destination_type":"exchange","routing_key":"new"},
			{"vhost":"prod","source":"archive","destination":"free","destination_type":"queue"}]}`
	expectReport(t, g.as("deployer"), document, 2,
		"queue fixed.q: Access refused.", "queue payroll.us: Access refused.", "queue spills: Access refused.", "queue pay\nroll.us: line break",
		"binding payroll.runs -> free: Access refused.", "binding events -> archive: Access refused.")
	expectList(t, g.as("root"), "/api/queues/prod", "app.orders", "app.retry", "free", "payroll.eu")
	expectList(t, g.as("root"), "/api/queues/prod/free/bindings", ">free", "archive>free")
	g.expectOutcome(g.as("deployer").Post("/api/definitions", document), `"status":400`, `"applied":2`, `"unapplied":6`)

	if export := g.as("deployer").Get("/api/definitions").Expect(200, "app.orders").Body; strings.Contains(export, "payroll") {
		t.Errorf("the export holds a hidden object: %s", export)
	}
}

// expectOutcome checks the second record of a change.
func (g *gate) expectOutcome(reply *testgate.Reply, texts ...string) {
	g.t.Helper()
	id := `"` + reply.Header.Get("X-Decision-Id") + `"`
	for _, record := range g.Records() {
		if record.Type != "outcome" || !strings.Contains(record.JSON, id) {
			continue
		}
		for _, text := range texts {
			if !strings.Contains(record.JSON, text) {
				g.t.Errorf("the outcome %s lacks %s", record.JSON, text)
			}
		}
		return
	}
	g.t.Errorf("the decision %s has no outcome", id)
}

func TestUploads(t *testing.T) {
	g := start(t, setup{api: "core", users: root})
	admin := g.as("root")
	const document = "{\r\n\"queues\": [{\"vhost\": \"/\", \"name\": \"q\"}]\r\n}"
	admin.Post("/api/definitions", strings.Replace(document, "]", "],\r\n\"bindings\" []", 1)).Expect(400, "line 3", "invalid character '['")
	admin.Header("Content-Type", "text/plain").Post("/api/definitions", document).Expect(415)
	admin.Header("Origin", "https://elsewhere.example").Post("/api/definitions", document).Expect(403)
	admin.Header("Sec-Fetch-Site", "same-site").Post("/api/definitions", document).Expect(403)
	admin.Dial().Send("POST /api/definitions HTTP/1.1\r\nHost: h\r\nContent-Type: application/json\r\nContent-Length: 99000000\r\n" +
		"Authorization: " + testgate.Basic("root", password) + "\r\n\r\n" + strings.Repeat(" ", 64<<10)).Reply().Expect(413)
	expectList(t, admin, "/api/queues")

	for field, status := range map[string]int{"other": 400, "file": 204} {
		var body strings.Builder
		form := multipart.NewWriter(&body)
		_ = form.WriteField("redirect", "/")
		part, _ := form.CreateFormFile(field, "definitions.json")
		_, _ = part.Write([]byte("\ufeff" + document))
		_ = form.Close()
		admin.Header("Origin", admin.URL()).Header("Content-Type", form.FormDataContentType()).Post("/api/definitions", body.String()).Expect(status)
	}
	expectList(t, admin, "/api/queues", "q")
}

func TestOneVhostsDefinitionsMoveToAnother(t *testing.T) {
	g := startFilled(t, setup{})
	admin := g.as("root")
	export := admin.Get("/api/definitions/prod?download=prod.json").Expect(200)
	expectEqual(t, "disposition", export.Header.Get("Content-Disposition"), "attachment; filename=prod.json")
	admin.Post("/api/definitions", export.Body).Expect(400, `"applied":0`, `the field \"vhost\" is missing`)
	admin.Post("/api/definitions/copy", export.Body).Expect(404, objectNotFound)

	admin.Do("PUT", "/api/vhosts/copy", "").Expect(201)
	admin.Post("/api/definitions/copy", export.Body).Expect(204)
	admin.Post("/api/definitions/copy", `{"vhosts":[{"name":"stray"}]}`).Expect(400, "declares no other")
	admin.Get("/api/vhosts/stray").Expect(404)
	copied := admin.Get("/api/definitions/copy").Body
	if diff := cmp.Diff(export.Body, strings.Replace(copied, `"copy"`, `"prod"`, 1)); diff != "" {
		t.Error(diff)
	}
}

func TestAnImportsRecordDoesNotRepeatTheVhostOfItsPath(t *testing.T) {
	g := startFilled(t, setup{})
	vhost := strings.Repeat("v", 20_000)
	reply := g.as("root").Post("/api/definitions/"+vhost, `{"queues":[{"name":"a"},{"name":"b"}]}`).Expect(404)
	record := g.Record(reply)
	expectEqual(t, "objects", len(record.Objects), 2)
	expectEqual(t, "mentions: the path and the vhost", strings.Count(record.JSON, vhost), 2)
}

func TestAcknowledgedImportSurvivesAKill(t *testing.T) {
	g := startFilled(t, setup{on: embedded})
	var queues, bindings []string
	for i := range 10_000 {
		queues = append(queues, fmt.Sprintf(`{"vhost":"test","name":"q%d","durable":%t}`, i, i%2 == 0))
		bindings = append(bindings, fmt.Sprintf(`{"vhost":"test","source":"amq.topic","destination":"q%d","destination_type":"queue","arguments":{"n":1.50}}`, i))
	}
	g.as("root").Post("/api/definitions", `{"queues":[`+strings.Join(queues, ",")+`],"bindings":[`+strings.Join(bindings, ",")+`]}`).Expect(204)
	g.as("root").Do("DELETE", "/api/queues/prod/payroll.eu", "").Expect(204)
	before := g.as("root").Get("/api/definitions").Expect(200, `"q9999"`, `{"n":1.50}`).Body
	g.Kill()
	g.Start()
	if g.as("root").Get("/api/definitions").Body != before {
		t.Error("the export differs after the restart")
	}
	g.as("root").Get("/api/queues/test/q1").Expect(200, `"arguments":{}`)
}

func TestTheExportLeavesOutEverythingOfAHiddenVhost(t *testing.T) {
	g := startFilled(t, setup{users: alice + user("tester", "", entry("test", anything))})
	g.save("custom.rego", "package mqgate.custom\n\ndeny contains \"closed\" if input.vhost == \"test\"\n")
	if export := g.as("root").Get("/api/definitions").Expect(200, `"user":"alice","vhost":"prod"`).Body; strings.Contains(export, `"test"`) {
		t.Errorf("the export names the hidden vhost: %s", export)
	}
}
