package document

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
)

// plain gives a tree as go-toml decodes it, with every scalar but text as nil.
func plain(value any) any {
	switch value := value.(type) {
	case *Value:
		return plainValue(value)
	case map[string]any:
		for key, item := range value {
			value[key] = plain(item)
		}
	case []any:
		for i, item := range value {
			value[i] = plain(item)
		}
	case string:
	default:
		return nil
	}
	return value
}

func plainValue(value *Value) any {
	table, list := map[string]any{}, []any{}
	for _, item := range value.Items {
		table[item.Key] = plain(item)
		list = append(list, table[item.Key])
	}
	return map[Kind]any{Table: table, Array: list, String: value.Text}[value.Kind]
}

func FuzzParseAgreesWithGoTOML(f *testing.F) {
	for _, seed := range []string{
		"a = 'x'\n[b.c]\nd = [1, {e.f = 2}]\n[b]\ng = true\n[[h]]\n[h.i]\n[[h]]\n[[h.i]]\n",
		"a = 1\na = 2", "[a]\n[a]", "a.b = 1\n[a]", "a.b = 1\n[a.c]", "[a.b]\n[a]\nb.c = 1", "a = {}\n[a.b]", "a = []\n[[a]]",
		"[[a]]\n[a]", "[a]\n[[a]]", "a = {b = 1, b = 2}", "a = {b = {}, b.c = 2}", "[a.b.c]\n[a]\nb.d = 1", "a = ", "a = \"\\.\"", "[",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		want := map[string]any{}
		wantErr := toml.Unmarshal(text, &want)
		got, err := Parse("f", text)
		switch {
		case err != nil && wantErr == nil && !strings.Contains(err.Error(), "parts"):
			t.Errorf("refused: %v", err)
		case err == nil && wantErr != nil:
			// Numbers and dates are checked by whoever reads them.
			if message := wantErr.Error(); strings.Contains(message, "already") || strings.Contains(message, "should be") {
				t.Errorf("accepted: %v", wantErr)
			}
		case err == nil && !cmp.Equal(plain(want), plain(got.Root)):
			t.Error(cmp.Diff(plain(want), plain(got.Root)))
		}
	})
}

var editCases = []struct{ before, removed, appended string }{
	{
		"x = 1\n\n[[k]]\nn = 'a'\n\n[[k]]\nn = 'b'",
		"x = 1\n\n[[k]]\nn = 'b'",
		"x = 1\n\n[[k]]\nn = 'a'\n\n[[k]]\nn = 'b'\n\n[[k]]\nn = \"new\"\n",
	},
	{
		"# above\r\n  [[ k ]] # beside\r\n  n = 'a' # why\r\n  # within\r\n  s = [\r\n 1,\r\n]\r\n# below\r\n",
		"# above\r\n  # beside\r\n  # why\r\n  # within\r\n# below\r\n",
		"# above\r\n  [[ k ]] # beside\r\n  n = 'a' # why\r\n  # within\r\n  s = [\r\n 1,\r\n]\r\n# below\r\n\r\n[[k]]\r\nn = \"new\"\r\n",
	},
	{
		"k = [\n  { n = '}' }, # first\n  { n = 'b' },\n]\n",
		"k = [\n  # first\n  { n = 'b' },\n]\n",
		"k = [\n  { n = \"new\" },\n  { n = '}' }, # first\n  { n = 'b' },\n]\n",
	},
	{"k = [{n = 'a'}]", "k = []", "k = [\n  { n = \"new\" },{n = 'a'}]"},
}

func TestEditsLeaveTheRestAlone(t *testing.T) {
	for _, c := range editCases {
		parsed, err := Parse("f", []byte(c.before))
		if err != nil {
			t.Fatal(err)
		}
		if got := string(parsed.Remove(parsed.Root.Get("k").Items[0])); got != c.removed {
			t.Errorf("removing from %q gives %q", c.before, got)
		}
		if got := string(parsed.Append("k", []Field{{"n", Quote("new")}})); got != c.appended {
			t.Errorf("appending to %q gives %q", c.before, got)
		}
	}
}

func isFlatTable(value *Value) bool {
	for _, item := range value.Items {
		if item.origin != literal {
			return false
		}
	}
	return value.Kind == Table && len(value.Items) > 0
}

func FuzzEditsChangeOneEntry(f *testing.F) {
	for _, c := range editCases {
		f.Add([]byte(c.before), "\"\n[[k]]\x7f\\", uint(1))
	}
	f.Fuzz(func(t *testing.T, text []byte, name string, pick uint) {
		before, err := Parse("f", text)
		if err != nil {
			return
		}
		list := before.Root.Get("k")
		if list == nil || list.Kind != Array || len(list.Items) == 0 {
			return
		}
		expect := func(edited []byte, items []*Value) {
			want := plain(before.Root).(map[string]any)
			if want["k"] = plain(&Value{Kind: Array, Items: items}); len(items) == 0 && list.origin == header {
				delete(want, "k")
			}
			if after, err := Parse("f", edited); err != nil || !cmp.Equal(want, plain(after.Root)) {
				t.Fatalf("%v: %q", err, edited)
			}
		}
		name = strings.ToValidUTF8(name, "?")
		added := []*Value{{Kind: Table, Items: []*Value{{Key: "n", Kind: String, Text: name}}}}
		if edited := before.Append("k", []Field{{"n", Quote(name)}}); list.origin == literal {
			expect(edited, append(added, list.Items...))
		} else {
			expect(edited, append(list.Items[:len(list.Items):len(list.Items)], added...))
		}
		if i := pick % uint(len(list.Items)); isFlatTable(list.Items[i]) {
			expect(before.Remove(list.Items[i]), append(list.Items[:i:i], list.Items[i+1:]...))
		}
	})
}
