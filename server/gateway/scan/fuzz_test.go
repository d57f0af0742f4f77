package scan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/server/gateway/scan"
)

// object is a full decode: the last of a repeated key wins, and a value of the
// wrong type counts as absent, as in the broker.
type object map[string]json.RawMessage

func decode[T any](raw []byte) (value T, ok bool) {
	ok = json.Unmarshal(raw, &value) == nil && string(raw) != "null"
	return value, ok
}

func (o object) text(key, absent string) string {
	if text, ok := decode[string](o[key]); ok {
		return text
	}
	return absent
}

func (o object) list(key string) ([]object, bool) {
	raws, ok := decode[[]json.RawMessage](o[key])
	list := make([]object, len(raws))
	for i, raw := range raws {
		list[i], _ = decode[object](raw)
	}
	return list, ok
}

// brokerItems returns the messages that the broker would store.
func brokerItems(on route, root object) (items []object, acks bool) {
	switch on {
	case push:
		items, _ = root.list("items")
	case transaction:
		operations, _ := root.list("operations")
		for _, operation := range operations {
			nested, isNested := operation.list("items")
			switch {
			case operation.text("type", "") != "push":
				acks = true
			case isNested:
				items = append(items, nested...)
			default:
				items = append(items, operation)
			}
		}
	case cycle:
		items, _ = root.list("push_items")
		items = slices.DeleteFunc(items, func(item object) bool { return item.text("queue", "") == "" })
		acks = root["ack"] != nil && string(root["ack"]) != "null"
	default:
	}
	return items, acks
}

func brokerReading(on route, body []byte) reading {
	root, _ := decode[object](body)
	items, acks := brokerItems(on, root)
	want := reading{Items: len(items), Acks: acks}
	counts := map[[2]string]int{}
	for _, item := range items {
		target := [2]string{item.text("queue", ""), item.text("partition", "Default")}
		if on == cycle && target[1] == "" {
			target[1] = "Default"
		}
		counts[target]++
		want.Queues = append(want.Queues, target[0])
		payloads := [][]byte{item["payload"], item["data"], []byte("{}")}
		want.Size = max(want.Size, len(payloads[slices.IndexFunc(payloads, func(p []byte) bool { return p != nil })]))
	}
	for target, count := range counts {
		want.Targets = append(want.Targets, fmt.Sprintf("%s/%s×%d", target[0], target[1], count))
	}
	if on == configure {
		want.Queues = []string{root.text("queue", "")}
	}
	if on == query {
		want.Source, want.Sink = root.text("source_queue", ""), root.text("sink_queue", "")
		if want.Queues = []string{want.Source}; want.Sink != "" {
			want.Queues = append(want.Queues, want.Sink)
		}
	}
	slices.Sort(want.Queues)
	slices.Sort(want.Targets)
	want.Queues = slices.Compact(want.Queues)
	return want
}

// agree reports whether the body was accepted.
func agree(t rapid.TB, request *scan.Request, on route, body []byte) bool {
	got, err := read(request, on, body)
	valid := json.Valid(body) && utf8.Valid(body)
	switch {
	case err != nil && valid && strings.Contains(err.Error(), "invalid JSON"):
		t.Fatalf("valid JSON %q: %v", body, err)
	case err != nil:
		return false
	case !valid:
		t.Fatalf("accepted invalid JSON %q", body)
	}
	slices.Sort(got.Queues)
	slices.Sort(got.Targets)
	if diff := cmp.Diff(brokerReading(on, body), got); diff != "" {
		t.Fatalf("%q (-broker +scanner):\n%s", body, diff)
	}
	return true
}

func FuzzRequest(f *testing.F) {
	for _, c := range accepted {
		f.Add([]byte(c.body))
	}
	for _, c := range refused {
		if len(c.body) < 200 {
			f.Add([]byte(c.body))
		}
	}
	f.Add(pushToQueues(7))
	f.Add(pushOf(1, order))
	f.Add([]byte(`["` + strings.Repeat("long ", 20) + `\u00e9 é \\\" ` + strings.Repeat("text ", 20) + `",1234567890.25]`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var request scan.Request
		for on := range routes {
			agree(t, &request, on, body)
		}
		agree(t, &request, push, []byte(withPayload(string(body))))
	})
}

// Mutated bytes seldom spell a second operation, so these bodies are built
// from the keys and values that matter.
func TestGeneratedBodiesAgreeWithAFullDecode(t *testing.T) {
	join := func(open, end string, part *rapid.Generator[string]) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(part, 0, 3), func(parts []string) string { return open + strings.Join(parts, ", ") + end })
	}
	member := rapid.SampledFrom([]string{
		`"queue":"b"`, `"\u0071ueue":""`, `"Queue":"c"`, `"partition":"p"`, `"partition":""`, `"partition":null`, `"partition":1`,
		`"payload":[1, "]"]`, `"payload":null`, `"data":{"queue":"d"}`, `"type":"ack"`, `"other":"\\"`,
	})
	items := join("[", "]", rapid.OneOf(join("{", "}", member), join(`{"queue":"a",`, "}", member)))
	nestedItems := rapid.Map(items, func(list string) string { return `"items":` + list })
	operations := join("[", "]", join(`{"type":"push",`, "}", rapid.OneOf(member, nestedItems)))
	var request scan.Request
	rapid.Check(t, func(t *rapid.T) {
		for on, body := range []string{
			push:        `{"items":` + items.Draw(t, "push") + `}`,
			transaction: `{"operations":` + operations.Draw(t, "transaction") + `}`,
			cycle:       `{"push_items":` + items.Draw(t, "cycle") + `}`,
		} {
			agree(t, &request, route(on), []byte(body))
		}
	})
	// The few random bodies of a short run may all be refused, so these have fixed seeds.
	acceptedBodies := 0
	for seed := range 500 {
		if agree(t, &request, push, []byte(`{"items":`+items.Example(seed)+`}`)) && request.Items > 0 {
			acceptedBodies++
		}
	}
	if acceptedBodies == 0 {
		t.Error("no generated body was accepted")
	}
}

func FuzzReply(f *testing.F) {
	for _, c := range popReplies {
		f.Add([]byte(c.reply), 3)
	}
	for _, c := range lists {
		f.Add([]byte(c.reply), 1)
	}
	f.Fuzz(func(t *testing.T, reply []byte, chunk int) {
		if whole, streamed := countWhole(reply), countInChunks(reply, max(chunk, 1)); whole != streamed {
			t.Fatalf("counted %d at once and %d in chunks", whole, streamed)
		}
		if most := strings.Count(string(reply), `"`); max(scan.Pushed(reply), scan.Transacted(reply), scan.Retried(reply), scan.Cycled(reply, nil)) > most {
			t.Fatal("counted more messages than the reply has room for")
		}
		if filtered, err := scan.FilterQueues(nil, reply, visible); err == nil {
			root, _ := decode[object](filtered)
			wantOnlyVisible(t, root["queues"], "name")
		}
		if filtered, err := scan.FilterGroups(nil, reply, visible); err == nil {
			wantOnlyVisible(t, filtered, "queueName")
		}
	})
}

func wantOnlyVisible(t *testing.T, list []byte, key string) {
	t.Helper()
	rows, ok := decode[[]object](list)
	if !ok || slices.ContainsFunc(rows, func(row object) bool { return !visible([]byte(row.text(key, "secret"))) }) {
		t.Fatalf("filtered to %q", list)
	}
}

func countWhole(reply []byte) int {
	var counter scan.PopCounter
	_, _ = counter.Write(reply)
	return counter.Messages()
}
