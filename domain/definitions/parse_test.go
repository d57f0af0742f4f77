package definitions_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/domain/topology"
)

const sample = `{
  "rabbit_version": "3.8.8",
  "users": [{"name": "zoë", "password_hash": "aGFzaA==", "tags": "monitoring, management"}],
  "vhosts": [{"name": "v", "limits": [], "metadata": {"description": "d", "tags": ["t"], "default_queue_type": "undefined"}}],
  "permissions": [{"user": "zoë", "vhost": "v", "configure": "", "write": "", "read": ".*"}],
  "exchanges": [{"name": "x", "vhost": "v", "type": "topic"}, {"name": "amq.rabbitmq.trace", "vhost": "v", "type": "topic"}],
  "queues": [{"name": "q", "vhost": "v", "auto_delete": "true", "arguments": {"n": 9007199254740993}}],
  "bindings": [{"source": "x", "vhost": "v", "destination": "q", "destination_type": "queue", "arguments": []}],
  "global_parameters": [{"name": "cluster_tags", "value": []}, {"name": "internal_cluster_id", "value": "id"}],
  "policies": null
}`

var sameDocument = cmp.Options{cmpopts.EquateComparable(topology.Arguments{}), cmpopts.EquateEmpty()}

func parse(t *testing.T, text string) *definitions.Document {
	t.Helper()
	document, err := definitions.Parse("defs.json", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func one[T any](line int, value T) []definitions.Entry[T] {
	return []definitions.Entry[T]{{Value: value, Line: line}}
}

func TestEverySpellingGivesTheSameDocument(t *testing.T) {
	arguments, _ := topology.ParseArguments([]byte(`{"n":9007199254740993}`))
	want := &definitions.Document{
		Users:       one(3, definitions.User{Name: "zoë", Tags: []string{"management", "monitoring"}, PasswordHash: "aGFzaA==", HashingAlgorithm: definitions.DefaultHashing}),
		Vhosts:      one(4, topology.Vhost{Name: "v", Description: "d", Tags: []string{"t"}}),
		Permissions: one(5, definitions.Permission{User: "zoë", Vhost: "v", Read: ".*"}),
		Exchanges:   one(6, topology.Exchange{Vhost: "v", Name: "x", Type: "topic", Durable: true}),
		Queues:      one(7, topology.Queue{Vhost: "v", Name: "q", Durable: true, AutoDelete: true, Arguments: arguments}),
		Bindings:    one(8, topology.Binding{Vhost: "v", Source: "x", Destination: "q", DestinationType: topology.KindQueue}),
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":          sample,
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n") + "\r\n\r\n",
		"UTF-16":         utf16,
		"letter case":    strings.NewReplacer(`"queues"`, `"Queues"`, `"name"`, `"Name"`, `"auto_delete"`, `"autoDelete"`).Replace(sample),
		"tags as a list": strings.Replace(sample, `"monitoring, management"`, `["management", "monitoring", "management"]`, 1),
	} {
		if diff := cmp.Diff(want, parse(t, text), sameDocument); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestWhatIsNoDocumentIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "1: not a definitions document: it is empty",
		"[]":                                   "1: not a definitions document: want a JSON object",
		"{\n\"queues\": [\n{},\n]}":            "3: not a definitions document: invalid character ','",
		"{\n\"queues\": [\n":                   "3: not a definitions document: unexpected EOF",
		"{\n\"queues\": {}}":                   `2: not a definitions document: "queues" must be a list`,
		"{\"queues\": [],\n\"queues\": []}":    `2: not a definitions document: "queues" is given twice`,
		"{\"queues\": [],\n\"Queues\": []}":    `2: not a definitions document: "queues" is given twice`,
		"{\"queues\": []}\n{}":                 "2: not a definitions document: more text follows",
		`{"name": "some other file"}`:          "1: not a definitions document: it has none of the lists",
		"{\"queues\":\n[{\"name\":\"\xe9\"}]}": "2: not a definitions document: invalid UTF-8",
		`{"queues": [` + strings.Repeat("[", 100_000):                           "1: not a definitions document: exceeded max depth",
		`{"policies": [` + strings.Repeat("0,", definitions.MaxEntries) + "0]}": "1: not a definitions document: more than 500000 entries",
	} {
		if _, err := definitions.Parse("defs.json", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "defs.json:"+want) {
			t.Errorf("%.40q: got %v, want defs.json:%s", text, err, want)
		}
	}
}

func TestAFaultyEntryCarriesItsOwnError(t *testing.T) {
	for entry, want := range map[string]string{
		`7`:                          "the entry must be a JSON object",
		`{"name": "q"}`:              `the field "vhost" is missing`,
		`{"name": 1, "vhost": "/"}`:  `the field "name" must be a string`,
		`{"name": "a", "NAME": "b"}`: "a field is given twice, in different spellings",
		`{"name": "q", "vhost": "/", "durable": 1}`:     `the field "durable" must be true or false`,
		`{"name": "q", "vhost": "/", "arguments": "x"}`: `the field "arguments": want an object`,
	} {
		queues := parse(t, `{"queues": [`+entry+`, {"name": "next", "vhost": "/"}]}`).Queues
		if queues[0].Err == nil || queues[0].Err.Error() != want || queues[1].Err != nil {
			t.Errorf("%s: got %v and then %v, want %q and then nothing", entry, queues[0].Err, queues[1].Err, want)
		}
	}
}

// Whatever parses is JSON to the standard library too, and its objects come
// back the same from an export.
func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(`{"queues":[{"name":"\u00e9","vhost":"/","durable":"false","arguments":{"b":[1e3,{"\n":null}],"a":-0.0}}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		document, err := definitions.Parse("f", content)
		if err != nil {
			if _, located := errors.AsType[*source.Error](err); !located {
				t.Fatalf("%v has no position", err)
			}
			return
		}
		if text, _ := source.Text(content); !json.Valid(text) {
			t.Fatal("accepted what is not JSON")
		}
		for _, entry := range document.Queues {
			queue := entry.Value
			if queue.Type = ""; entry.Err != nil || queue.Vhost == "" || topology.Reserved(queue.Name) {
				continue
			}
			objects := topology.Objects{Queues: []*topology.Queue{&queue}}
			exported, err := jsonv2.Marshal(definitions.ExportCluster(definitions.Mqgate("1"), topology.NewSnapshot(topology.Cluster{}, objects), objects, nil, nil))
			if err != nil {
				t.Fatal(err)
			}
			if again := parse(t, string(exported)).Queues[0]; again.Err != nil || again.Value != queue {
				t.Fatalf("%+v came back as %+v", queue, again)
			}
		}
	})
}

func TestUnknownListsAreBoundedLikeEntries(t *testing.T) {
	text := []byte(`{"queues": []`)
	for i := range 1000 {
		text = fmt.Appendf(text, `, "list%d": [1]`, i)
	}
	if _, err := definitions.Parse("defs.json", append(text, '}')); err == nil || !strings.Contains(err.Error(), "more than 1000 names") {
		t.Errorf("got %v", err)
	}
}
