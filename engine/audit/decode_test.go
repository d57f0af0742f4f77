package audit

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

var hostileText = rapid.Custom(func(t *rapid.T) string {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"a", "\xff", "\xef\xbf", "\x00", "\x1b[2J", "\u009b", "\n", `"`, `\`, byteMark, byteMark + "41", keyPath, keySurface, keyChain, "<&>",
	}))
	return strings.Join(rapid.SliceOfN(piece, 0, 3).Draw(t, "pieces"), "")
})

func drawEntry(t *rapid.T) *Entry {
	text := func() string { return hostileText.Draw(t, "text") }
	texts := func() []string { return rapid.SliceOfN(hostileText, 0, 2).Draw(t, "texts") }
	flag := func() bool { return rapid.Bool().Draw(t, "flag") }
	e := &Entry{
		Time:    time.UnixMilli(rapid.Int64Range(0, 4e12).Draw(t, "time")),
		Basis:   NewPart(Basis{text(), text(), flag()}),
		Route:   NewPart(Route{input.Surface(text()), input.Route{Class: input.Class(text()), Method: text(), Pattern: text(), Feature: text()}}),
		Verdict: NewPart(Verdict{flag(), text(), texts(), texts()}),
		Caller: NewPart(Caller{
			input.Principal{Kind: identity.KindUser, Name: text(), Tags: texts(), Scopes: texts(), Groups: texts(), Vhosts: texts(), Scoped: flag()},
			input.Tenant{Name: text(), Plan: text(), Features: texts(), Status: identity.Status(text())},
		}),
		Method: text(), Path: text(), Vhost: text(), RoutingKey: text(), Limit: text(), Traceparent: text(), Enforcer: text(), Claimed: text(),
		ClientIP: rapid.SampledFrom([]netip.Addr{{}, netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr(`fe80::1%e"0`)}).Draw(t, "address"),
		Effects:  input.Effects(rapid.IntRange(0, 3).Draw(t, "effects")),
	}
	for range rapid.IntRange(0, 3).Draw(t, "objects") {
		e.Objects = append(e.Objects, Object{identity.Action(text()), input.Kind(text()), text(), text(), text(), flag(), flag(), flag()})
	}
	for range rapid.IntRange(0, 2).Draw(t, "lists") {
		e.Lists = append(e.Lists, List{text(), rapid.Int().Draw(t, "shown"), 7, text()})
	}
	return e
}

func lineOf(e *Entry) string {
	links := newChain(segmentID{number: 1})
	return strings.TrimSuffix(string(links.appendLine(nil, appendEntry(new(clock).appendTime(nil, e.Time), e))), "\n")
}

var sameValues = cmp.Options{
	cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}, ID{}),
	cmpopts.IgnoreUnexported(Part[Basis]{}, Part[Route]{}, Part[Caller]{}, Part[Verdict]{}),
}

func TestAnyEntryComesBackExactlyFromHarmlessJSON(t *testing.T) {
	var decoder Decoder
	var record Record
	rapid.Check(t, func(t *rapid.T) {
		entry := drawEntry(t)
		line := lineOf(entry)
		check(t, decoder.Decode(line, &record))
		if diff := cmp.Diff(entry, &record.Entry, sameValues); diff != "" {
			t.Fatalf("%s\n%s", line, diff)
		}
		for _, text := range []string{line, string(record.AppendJSON(nil))} {
			if !json.Valid([]byte(text)) || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
				t.Fatalf("not harmless JSON: %q", text)
			}
		}
	})
}

func TestPrintedRecordHasThePromisedFieldsAndThePolicysInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var record Record
		check(t, new(Decoder).Decode(lineOf(drawEntry(t)), &record))
		var printed map[string]any
		check(t, json.Unmarshal(record.AppendJSON(nil), &printed))
		for _, field := range []string{"id", "time", "revision", "surface", "principal", "class", "method", "path", "allow", "reasons", "input"} {
			if printed[field] == nil {
				t.Fatalf("no %s in %v", field, printed)
			}
		}
		plainJSON, err := json.Marshal(record.Input())
		check(t, err)
		var want any
		check(t, json.Unmarshal(plainJSON, &want))
		// encoding/json loses the bytes that the log marks.
		unlessMarked := cmp.Comparer(func(a, b string) bool { return a == b || strings.Contains(a+b, byteMark) })
		if diff := cmp.Diff(want, printed["input"], unlessMarked); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestInputIsAboutTheRefusedObject(t *testing.T) {
	entry := pop(keyCaller("acme", "ingest"), "first", allowed)
	entry.Vhost = "prod"
	if got := entry.Input(); got.Resource.Name != "first" || got.Vhost != "prod" {
		t.Errorf("with no refused object: %+v", got)
	}
	entry.Objects = append(entry.Objects, Object{Action: identity.Write, Kind: input.Queue, Name: "second", Vhost: "test", Refused: true})
	if got := entry.Input(); got.Resource.Name != "second" || got.Vhost != "test" || got.Action != identity.Write {
		t.Errorf("with a refused object: %+v", got)
	}
}

func FuzzDecode(f *testing.F) {
	for _, record := range records(f, sampleDir, Filter{Types: Types()}) {
		f.Add(record.Line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		newDigester().add([]byte(line))
		var first, second Record
		if new(Decoder).Decode(line, &first) != nil {
			return
		}
		if !json.Valid(first.AppendJSON(nil)) {
			t.Fatalf("took %q, which does not print as JSON", line)
		}
		if first.Type == TypeDecision {
			check(t, new(Decoder).Decode(lineOf(&first.Entry), &second))
			if diff := cmp.Diff(first.Entry, second.Entry, sameValues); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func FuzzMarkBytes(f *testing.F) {
	f.Add("a\xff\x00" + byteMark + "41")
	f.Fuzz(func(t *testing.T, raw string) {
		var viaJSON string
		check(t, json.Unmarshal(appendString(nil, raw), &viaJSON))
		if got := unmarkBytes(viaJSON); got != raw {
			t.Fatalf("%q came back as %q", raw, got)
		}
	})
}

func FuzzHead(f *testing.F) {
	f.Add("42-9f3c1b7e5d20-1734:" + strings.Repeat("ab", 32))
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Head
		if first.UnmarshalText([]byte(text)) == nil && (second.UnmarshalText([]byte(first.String())) != nil || first != second) {
			t.Fatalf("%q became %s and then %s", text, first, second)
		}
	})
}
