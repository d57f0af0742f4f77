package scan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/server/gateway/scan"
)

type route int

const (
	push route = iota
	transaction
	cycle
	configure
	query
	routes
)

// reading is a Request in a form that is easy to write and to compare.
type reading struct {
	Queues       []string
	Targets      []string // queue/partition×items
	Items, Size  int
	Acks         bool
	Source, Sink string
}

func read(r *scan.Request, on route, body []byte) (reading, error) {
	var (
		source, sink []byte
		err          error
	)
	if on == query {
		source, sink, err = r.Query(body)
	} else {
		err = []func([]byte) error{r.Push, r.Transaction, r.Cycle, r.Configure}[on](body)
	}
	got := reading{Items: r.Items, Size: r.LargestPayload, Acks: r.Acks, Source: string(source), Sink: string(sink)}
	for _, queue := range r.Queues {
		got.Queues = append(got.Queues, string(queue))
	}
	for _, target := range r.Targets {
		got.Targets = append(got.Targets, fmt.Sprintf("%s/%s×%d", target.Queue, target.Partition, target.Items))
	}
	return got, err
}

var accepted = []struct {
	name string
	on   route
	body string
	want reading
}{
	{"no items", push, `{"items":[]}`, reading{}},
	{
		"partitions and their default", push,
		`{"items":[{"queue":"a","payload":{"to":7}},{"payload":1,"partition":"eu","queue":"b"},{"queue":"a","partition":null,"payload":2}]}`,
		reading{Queues: []string{"a", "b"}, Targets: []string{"a/Default×2", "b/eu×1"}, Items: 3, Size: 8},
	},
	{
		"white space counts only inside a payload", push,
		" {\r\n\t\"items\" : [ { \"queue\" : \"a\" , \"payload\" : [ 1 , { \"k\" : -0.5e+3 } ]  } ] } \n",
		reading{Queues: []string{"a"}, Targets: []string{"a/Default×1"}, Items: 1, Size: 25},
	},
	{
		"keys are case-sensitive and may be escaped", push,
		`{"Items":[1],"it\u0065ms":[{"Queue":"x","\u0071ueue":"a\/\ud83d\ude00","payload":"\ud800"}]}`,
		reading{Queues: []string{"a/😀"}, Targets: []string{"a/😀/Default×1"}, Items: 1, Size: 8},
	},
	{
		"a payload's own keys mean nothing", push,
		`{"items":[{"queue":"","partition":"","payload":{"queue":"x","queue":1}}]}`,
		reading{Queues: []string{""}, Targets: []string{"/×1"}, Items: 1, Size: 23},
	},
	{
		"flat and nested operations", transaction,
		`{"operations":[{"type":"push","queue":"ignored","items":[{"queue":"a","payload":1}]},{"data":"1234","queue":"b","type":"push"}],"kv":[]}`,
		reading{Queues: []string{"a", "b"}, Targets: []string{"a/Default×1", "b/Default×1"}, Items: 2, Size: 6},
	},
	{
		"payload beats data", transaction,
		`{"operations":[{"type":"push","items":null,"queue":"a","data":"longer","payload":null}]}`,
		reading{Queues: []string{"a"}, Targets: []string{"a/Default×1"}, Items: 1, Size: 4},
	},
	{
		"an operation without queue or payload", transaction, `{"operations":[{"type":"push"}]}`,
		reading{Queues: []string{""}, Targets: []string{"/Default×1"}, Items: 1, Size: 2},
	},
	{"an ack names no queue", transaction, `{"operations":[{"queue":"a","type":"\u0061ck"}],"timers":null}`, reading{Acks: true}},
	{
		"a cycle takes empty names for absent", cycle,
		`{"push_items":[{"queue":"","payload":"skipped"},{"queue":"a","partition":"","data":5}],"ack":{"count":1}}`,
		reading{Queues: []string{"a"}, Targets: []string{"a/Default×1"}, Items: 1, Size: 1, Acks: true},
	},
	{"an idle cycle", cycle, `{"push_items":null,"ack":null,"state_ops":[]}`, reading{}},
	{"configure", configure, `{"options":{"queue":"x"},"queue":"a"}`, reading{Queues: []string{"a"}}},
	{"a query", query, `{"sink_queue":"b","source_queue":"a"}`, reading{Queues: []string{"b", "a"}, Source: "a", Sink: "b"}},
	{"a query without a sink", query, `{"source_queue":"a","sink_queue":null}`, reading{Queues: []string{"a"}, Source: "a"}},
}

func TestBodiesAreReadAsTheBrokerReadsThem(t *testing.T) {
	var request scan.Request // shared, as in a pool
	for _, c := range accepted {
		got, err := read(&request, c.on, []byte(c.body))
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, difference (-want +got):\n%s", c.name, err, diff)
		}
	}
}

func withPayload(payload string) string { return `{"items":[{"queue":"a","payload":` + payload + `}]}` }

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var refused = []struct {
	on         route
	body, want string
}{
	{push, ``, `invalid JSON: the text ends too soon (at byte 0)`},
	{push, `{"items":[]} x`, `invalid JSON: unexpected 'x' (at byte 13)`},
	{push, "\ufeff{}", `unexpected '\ufeff' (at byte 0)`},
	{push, `{"items":[],}`, `unexpected '}'`},
	{push, `{"items":[{"queue":"a"},]}`, `unexpected ']'`},
	{push, `[[{"queue":"a"}]]`, `the body must be an object`},
	{push, `{}`, `the body has no "items"`},
	{push, `{"items":{}}`, `"items" must be an array (at byte 9)`},
	{push, `{"items":[["a",null,1,null]]}`, `an item must be an object`},
	{push, `{"items":[{"payload":1}]}`, `an item has no "queue"`},
	{push, `{"items":[{"queue":7}]}`, `"queue" must be a string`},
	{push, `{"items":[{"queue":"a","partition":7}]}`, `"partition" must be a string`},
	{push, `{"items":[],"items":[]}`, `the key "items" is repeated`},
	{push, `{"items":[{"queue":"a","\u0071ueue":"b"}]}`, `the key "queue" is repeated`},
	{push, withPayload(`1,"payload":22`), `the key "payload" is repeated`},
	{push, `{"items":[{"queue":"\ud800"}]}`, `half of a surrogate pair`},
	{push, `{"items":[{"queue":"a\u001fb"}]}`, `"queue" holds a control character`},
	{push, `{"items":[{"queue":"` + strings.Repeat("q", scan.MaxNameBytes+1) + `"}]}`, `"queue" is longer than 1024 bytes`},
	{push, withPayload("\"\xff\""), `not UTF-8 (at byte 34)`},
	{push, withPayload("\"a line\nbreak\""), `unexpected '\n'`},
	{push, withPayload(`"\x"`), `unexpected 'x'`},
	{push, withPayload(`"\u12g4"`), `unexpected 'g'`},
	{push, withPayload(`01`), `unexpected '1'`},
	{push, withPayload(`1.`), `unexpected '}'`},
	{push, withPayload(`NaN`), `unexpected 'N'`},
	{push, withPayload(`[1}`), `unexpected '}'`},
	{push, withPayload(`{"a":1,}`), `unexpected '}'`},
	{push, withPayload(nested(scan.MaxDepth + 1)), `nested more than 512 levels`},
	{push, string(pushToQueues(scan.MaxTargets + 1)), `more than 100000 partitions`},
	{transaction, `{}`, `the body has no "operations"`},
	{transaction, `{"operations":[{"type":"ack","type":"push"}]}`, `the key "type" is repeated`},
	{transaction, `{"operations":[{"type":"Push"}]}`, `must be "push" or "ack"`},
	{transaction, `{"operations":[{"type":"push","queue":"a","items":"x"}]}`, `"items" must be an array`},
	{transaction, `{"operations":[{"items":[{"queue":"a"}],"type":"ack"}]}`, `an ack operation cannot have "items"`},
	{transaction, `{"operations":[],"timers":[{"queue":"a"}]}`, `cannot carry "timers"`},
	{transaction, `{"operations":[{"type":"push","items":[{"$serde_json::private::RawValue":"{}"}]}]}`, `are reserved`},
	{cycle, `{"ack":{},"ack":null}`, `the key "ack" is repeated`},
	{configure, `{"queue":null}`, `"queue" must be a string`},
	{configure, `{"options":{}}`, `the body has no "queue"`},
	{query, `{"source_queue":"a","sink_queue":1}`, `"sink_queue" must be a string`},
	{query, `{"sink_queue":"b"}`, `the body has no "source_queue"`},
}

func TestDoubtfulBodiesAreRefusedWithTheirCause(t *testing.T) {
	var request scan.Request
	for _, c := range refused {
		_, err := read(&request, c.on, []byte(c.body))
		if cause, ok := errors.AsType[*scan.Error](err); !ok || !strings.Contains(cause.Error(), c.want) {
			t.Errorf("%.80s: got %v, want %s", c.body, err, c.want)
		}
	}
}

func TestAPayloadMayNestUpToTheLimit(t *testing.T) {
	if err := new(scan.Request).Push([]byte(withPayload(nested(scan.MaxDepth)))); err != nil {
		t.Fatal(err)
	}
}

func TestManyQueuesAreEachListedOnce(t *testing.T) {
	const queues = 10_000
	var request scan.Request
	err := request.Push([]byte(`{"items":` + repeated(3*queues, func(i int) string {
		return fmt.Sprintf(`{"queue":"q%d","partition":"p%d"}`, i%queues, i/queues%2)
	}) + `}`))
	if err != nil || len(request.Queues) != queues || len(request.Targets) != 2*queues || request.Items != 3*queues {
		t.Fatalf("%d queues, %d targets, %d items, error %v", len(request.Queues), len(request.Targets), request.Items, err)
	}
}

func TestAReusedRequestAllocatesNothing(t *testing.T) {
	var request scan.Request
	for _, body := range [][]byte{pushOf(1, prose), pushOf(100, order), pushToQueues(100), []byte(accepted[3].body)} {
		if allocations := testing.AllocsPerRun(10, func() {
			if err := request.Push(body); err != nil {
				t.Fatal(err)
			}
		}); allocations > 0 {
			t.Errorf("%.60s: %v allocations", body, allocations)
		}
	}
}
