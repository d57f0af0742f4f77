package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/mqgate/mqgate/engine"
)

func TestShippedTestsPassWhateverATeamAdds(t *testing.T) {
	files := custom(`deny contains "nobody may do anything"` + "\n\n" + `deny contains "fails" if to_number(input.vhost) > 1`)
	files["grants.csv"] = "p, *, *, *, *, deny\n"
	for _, files := range []engine.Files{shipped(nil), files} {
		revision, err := engine.Load(t.Context(), files, engine.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := len(revision.Tests()); got < 30 {
			t.Errorf("ran %d tests, want at least 30", got)
		}
	}
}

func without(name string) engine.Files {
	files := shipped(nil)
	delete(files, name)
	return files
}

func edited(name, old, replacement string) engine.Files {
	if !strings.Contains(builtIn()[name], old) {
		panic(name + " lacks " + old)
	}
	return shipped(engine.Files{name: strings.Replace(builtIn()[name], old, replacement, 1)})
}

func TestLoadNamesCauseAndPlace(t *testing.T) {
	const routes = "routes/wire/data.yaml"
	for name, test := range map[string]struct {
		files engine.Files
		want  string
	}{
		"rego before 1.0":    {custom("deny[msg] {\n\tmsg := \"x\"\n}"), "custom.rego:3: `if` keyword is required before rule body: since Rego 1.0, write"},
		"syntax":             {custom("deny contains \"x\" if {"), "custom.rego:"},
		"empty file":         {shipped(engine.Files{"new.rego": ""}), "new.rego: empty module"},
		"unknown field":      {custom(`deny contains "x" if "a" in input.principal.tag`), "custom.rego:3: undefined ref: input.principal.tag: want one of"},
		"impossible value":   {custom(`deny contains "x" if input.action == "reed"`), `custom.rego:3: input.action is never "reed"`},
		"impossible member":  {custom(`deny contains "x" if input.action in {"write", "reed"}`), `custom.rego:3: input.action is never "reed"`},
		"unused variable":    {custom("deny contains \"x\" if {\n\tunused := 1\n}"), "custom.rego:4: assigned var unused unused"},
		"network":            {custom(`deny contains "x" if http.send({"method": "GET", "url": ""})`), "custom.rego:3: unsafe built-in function calls in expression: http.send"},
		"randomness":         {custom(`deny contains "x" if rand.intn("a", 2) == 1`), "rand.intn: it could answer differently"},
		"runtime":            {custom(`deny contains "x" if opa.runtime().env.X`), "opa.runtime"},
		"network as a mock":  {custom("deny contains \"x\" if {\n\tjson.marshal({}) with json.marshal as http.send\n}"), "custom.rego:4:"},
		"boolean deny":       {custom(`deny if input.vhost == "prod"`), "custom.rego:3:"},
		"object deny":        {custom(`deny["x"] if input.vhost == "prod"`), "custom.rego:3: deny must be a set of reasons"},
		"misspelt rule":      {custom(`denny contains "x" if input.vhost == "prod"`), "custom.rego:3: denny is never consulted"},
		"custom allow":       {custom(`allow if input.vhost == "prod"`), "custom.rego:3: allow is never consulted"},
		"misspelt package":   {shipped(engine.Files{"a.rego": "package mqgate.costum\n\ndeny contains \"x\""}), "a.rego:3: deny in data.mqgate.costum is never consulted"},
		"missing data":       {custom(`deny contains "x" if input.vhost in data.frozen`), "custom.rego:3: data.frozen is not defined"},
		"failing test":       {shipped(engine.Files{"a_test.rego": "package a_test\n\ntest_sum if 1 + 1 == 3"}), "a_test.rego:3: test_sum fails"},
		"weakened rule":      {edited("gateway.rego", `"read": {"read", "admin"}`, `"read": {"read", "admin", "produce"}`), "test_each_class_needs_its_scope fails"},
		"only a custom rule": {engine.Files{"a.rego": "package mqgate.custom\n\n" + payrollRule}, "the folder must hold a whole policy"},
		"bad data":           {shipped(engine.Files{"teams/data.json": "{"}), "teams/data.json: "},
		"no grants":          {without("grants.csv"), "grants.csv: the file is missing"},
		"changed model":      {edited("model.conf", "wildcard(r.obj", "keyMatch(r.obj"), `model.conf: "m" differs`},
		"bad grant":          {withGrants("p, user:bob, *, *, read, alow"), `grants.csv:3: effect "alow": want allow or deny`},
		"no route table":     {without(routes), routes + ": the route table is missing"},
		"unknown route key":  {shipped(engine.Files{routes: "routes:\n- {method: GET, pattern: /a, klass: b}"}), "line 2: field klass not found"},
		"bad route":          {shipped(engine.Files{routes: "routes:\n- {method: GET, pattern: a, class: b}"}), routes + `:2: pattern "a"`},
		"repeated route": {
			shipped(engine.Files{routes: "routes:\n- {method: GET, pattern: /a, class: b}\n- {method: GET, pattern: /a, class: c}"}),
			routes + ":3: GET /a is already on line 2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := engine.Load(t.Context(), test.files, engine.Options{})
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v\nwant it to contain %s", err, test.want)
			}
		})
	}
}

func TestGrantsCanBeTurnedOff(t *testing.T) {
	files := withGrants("p, *, *, *, *, deny")
	on := newState(t, files)
	off := engine.NewState(must(engine.Compile(files, engine.Options{WithoutGrants: true})), on.Directory)
	if on.Decide(getQueue(on, "alice", "a")).Allow || !off.Decide(getQueue(off, "alice", "a")).Allow {
		t.Error("want a refusal with grants, and none without")
	}
	if on.Revision.ID() == off.Revision.ID() {
		t.Error("the two are different revisions, but have one id")
	}
}

func TestAFolderSavedOnWindowsIsTheSameRevision(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, save := range map[string]func(string) string{
		"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":       func(text string) string { return must(utf16.String(text)) },
	} {
		folder := fstest.MapFS{}
		for file, text := range builtIn() {
			folder[file] = &fstest.MapFile{Data: []byte(save(text))}
		}
		if got, want := must(engine.ReadFS(folder)).RevisionID(engine.Options{}), builtIn().RevisionID(engine.Options{}); got != want {
			t.Errorf("%s: revision %s, want %s", name, got, want)
		}
	}
}

func TestReadingRefusesWhatWouldBeMisread(t *testing.T) {
	for file, want := range map[string]string{
		"payroll.rego.txt": "payroll.rego.txt: the rules in it would never be read",
		"teams/grants.csv": "teams/grants.csv: the lines in it would never be read",
		"grants.csv":       "grants.csv:2: the text is not UTF-8",
	} {
		_, err := engine.ReadFS(fstest.MapFS{file: {Data: []byte("#\np, user:zo\xeb, *, *, *, deny\n")}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAConfigMapMountLoadsEachFileOnce(t *testing.T) {
	dir := t.TempDir()
	for _, err := range []error{
		os.MkdirAll(filepath.Join(dir, "..2025_01", "teams"), 0o700),
		os.WriteFile(filepath.Join(dir, "..2025_01", "site.rego"), []byte("package site"), 0o600),
		os.WriteFile(filepath.Join(dir, "..2025_01", "teams", "data.json"), []byte("{}"), 0o600),
		os.Symlink("..2025_01", filepath.Join(dir, "..data")),
		os.Symlink("..data/site.rego", filepath.Join(dir, "site.rego")),
		os.Symlink("..data/teams", filepath.Join(dir, "teams")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if files := must(engine.ReadFiles(dir)); len(files) != 2 || files["site.rego"] == "" || files["teams/data.json"] == "" {
		t.Errorf("got %v, want site.rego and teams/data.json", files)
	}
}

func TestAnArchivedRevisionOpensAsItself(t *testing.T) {
	revision := must(engine.Compile(custom(payrollRule), engine.Options{WithoutGrants: true}))
	if opened := must(engine.OpenRevision(must(revision.Archive()))); opened.ID() != revision.ID() {
		t.Errorf("opened as %s, want %s", opened.ID(), revision.ID())
	}
	if _, err := engine.OpenRevision([]byte(`{"format":2}`)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}
