package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestAuditScripts(t *testing.T) {
	sample, err := filepath.Abs("../../engine/audit/testdata/format1")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/audit", Cmds: scriptCommands, Setup: func(env *testscript.Env) error {
		env.Setenv("SAMPLE_LOG", sample)
		return nil
	}})
}
