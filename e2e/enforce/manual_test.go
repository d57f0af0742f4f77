package enforce_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheManual(t *testing.T) {
	page := testgate.ProjectFile(t, "docs/decisions.md")
	gate := testgate.Start(t, regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(page)[1])
	examples := regexp.MustCompile(`(?s)curl -u (\w+):(\S+) http://[^/]+(\S+) --json '(.*?)'\n# ([^\n]*)`).FindAllStringSubmatch(page, -1)
	if len(examples) != strings.Count(page, "curl ") {
		t.Fatalf("only %d examples can be run", len(examples))
	}
	for _, example := range examples {
		reply := gate.Admin.Basic(example[1], example[2]).Post(example[3], example[4])
		reply.Expect(200, strings.Replace(example[5], "…", reply.Header.Get("X-Decision-Id"), 1))
	}
	asProxy(gate.Admin, "", "GET", "/health").Get("/v1/forward-auth/gateway").Expect(503, "gateway.enable")
}

// node is a part of the OpenAPI document.
type node = map[string]any

// inline replaces each reference with what it names.
func inline(t *testing.T, root node, value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = inline(t, root, value[i])
		}
	case node:
		if reference, ok := value["$ref"].(string); ok {
			target := at(root, strings.Split(reference, "/")[1:]...)
			if target == nil {
				t.Fatalf("%s names nothing", reference)
			}
			return inline(t, root, target)
		}
		for key := range value {
			value[key] = inline(t, root, value[key])
		}
	}
	return value
}

func at(from node, path ...string) node {
	for _, key := range path {
		from, _ = from[key].(node)
	}
	return from
}

func wantMatch(t *testing.T, what string, value any, schema node) {
	t.Helper()
	// The value is wrapped because the built-in would parse a bare string as JSON.
	input := node{"value": node{"it": value}, "schema": node{"properties": node{"it": schema}}}
	results := testgate.Must(rego.New(rego.Query("json.match_schema(input.value, input.schema)"), rego.Input(input), rego.StrictBuiltinErrors(true)).Eval(t.Context()))(t)
	if verdict := results[0].Expressions[0].Value.([]any); verdict[0] != true {
		t.Errorf("%s: %v does not fit its schema: %v", what, value, verdict[1])
	}
}

func TestTheOpenAPIDocument(t *testing.T) {
	w := start(t)
	var document node
	testgate.Check(t, util.Unmarshal([]byte(testgate.ProjectFile(t, "docs/openapi.yaml")), &document))
	inline(t, document, document)

	served := []string{"GET /healthz", "GET /readyz"}
	for _, r := range routes(t, w.Gate, "admin") {
		if r.Class != "console" {
			served = append(served, r.Method+" "+r.Pattern)
		}
	}
	operations := map[string]node{}
	for path := range at(document, "paths") {
		for method := range at(document, "paths", path) {
			operations[strings.ToUpper(method)+" "+path] = at(document, "paths", path, method)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(served)), slices.Sorted(maps.Keys(operations))); diff != "" {
		t.Fatalf("routes (-served +documented):\n%s", diff)
	}

	loggedIn := w.enforcer.Header("X-Mqgate-Authorization", enforcerLogin)
	for name, operation := range operations {
		client, wantStatus := loggedIn, 200
		if strings.Contains(name, "forward-auth/gateway") {
			client = client.Bearer(secret("full"))
		} else if strings.Contains(name, "forward-auth") {
			client = client.Basic("alice", password)
		}
		sendExample(t, client, name, operation).Expect(wantStatus)
		if security, own := operation["security"].([]any); !own || len(security) > 0 {
			wantStatus = 401
		}
		sendExample(t, w.Admin, name, operation).Expect(wantStatus)
	}
}

// sendExample sends an operation's example, and holds it and the reply to their schemas.
func sendExample(t *testing.T, client testgate.Client, name string, operation node) *testgate.Reply {
	parameters, _ := operation["parameters"].([]any)
	for _, parameter := range parameters {
		if example, given := parameter.(node)["example"].(string); given {
			client = client.Header(parameter.(node)["name"].(string), example)
		}
	}
	body := ""
	for mediaType := range at(operation, "requestBody", "content") {
		content := at(operation, "requestBody", "content", mediaType)
		wantMatch(t, name, content["example"], at(content, "schema"))
		form := url.Values{}
		for key, value := range at(content, "example") {
			form.Set(key, fmt.Sprint(value))
		}
		if client, body = client.Header("Content-Type", mediaType), form.Encode(); mediaType == "application/json" {
			body = string(testgate.Must(json.Marshal(content["example"]))(t))
		}
	}
	method, path, _ := strings.Cut(name, " ")
	reply := client.Do(method, path, body)

	response := at(operation, "responses", strconv.Itoa(reply.Status))
	if response == nil {
		response = at(operation, "responses", "default")
	}
	mediaType, _, _ := strings.Cut(reply.Header.Get("Content-Type"), ";")
	var value any = reply.Body
	if mediaType == "application/json" {
		reply.JSON(&value)
	}
	if schema := at(response, "content", mediaType, "schema"); schema != nil {
		wantMatch(t, name, value, schema)
	} else if response == nil || reply.Body != "" {
		t.Errorf("%s: a %d of the type %s is not documented", name, reply.Status, mediaType)
	}
	return reply
}
