package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mqgate": main})
}

var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	// exits CODE COMMAND... runs a command and checks its exit code.
	"exits": func(script *testscript.TestScript, _ bool, args []string) {
		got := "0"
		if err := script.Exec(args[1], args[2:]...); err != nil {
			got = strings.TrimPrefix(err.Error(), "exit status ")
		}
		if got != args[0] {
			script.Fatalf("exit code %s, want %s", got, args[0])
		}
	},
	// capture VARIABLE REGEXP keeps the first group of a match in standard output.
	"capture": func(script *testscript.TestScript, _ bool, args []string) {
		match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(script.ReadFile("stdout"))
		if match == nil {
			script.Fatalf("no match")
		}
		script.Setenv(args[0], match[1])
	},
	// password FILE USER PASSWORD checks a login of either kind against a configuration.
	"password": func(script *testscript.TestScript, wrong bool, args []string) {
		settings, err := config.Inspect(script.MkAbs(args[0]))
		script.Check(err)
		user := settings.Directory.User(args[1])
		if user == nil {
			user = settings.Directory.Admin(args[1])
		}
		if user == nil || user.Password.Verify(args[2]) == wrong {
			script.Fatalf("the login does not go as expected")
		}
	},
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Cmds: scriptCommands})
}

func TestTheManualsExamplesRun(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var script strings.Builder
	for _, example := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(manual, -1) {
		script.Write(example[1])
	}
	script.WriteString("grep on-call mqgate.toml\n-- demo/definitions.json --\n" + `{"users": [{"name": "app", "password": "x", "tags": []}]}`)
	path := filepath.Join(t.TempDir(), "commands.txtar")
	if err := os.WriteFile(path, []byte(script.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Files: []string{path}})
}

func TestEveryCommandExplainsItself(t *testing.T) {
	for _, command := range newParser(new(commandLine)).Model.Leaves(true) {
		if command.Type == kong.CommandNode && (command.Help == "" || command.Detail == "") {
			t.Errorf("%s has no help", command.FullPath())
		}
	}
}
