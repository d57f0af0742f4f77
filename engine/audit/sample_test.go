package audit

import (
	"os"
	"slices"
	"testing"
	"time"
)

// sampleDir holds a log of format 1. Never write it again: it stands for the
// logs that users have.
const sampleDir = "testdata/format1"

func TestALogOfFormat1IsReadVerifiedAndContinued(t *testing.T) {
	if report := verifyWhole(t, sampleDir); report.Decisions != 106 || report.Archived != 4 {
		t.Errorf("%+v", report)
	}
	first := records(t, sampleDir, Filter{})[0]
	if input := first.Input(); input.Principal.Name != "ingest" || input.Resource.Name != "orders" || !first.Verdict.Value.Allow {
		t.Errorf("%+v", input)
	}
	history, err := NewReader(sampleDir).History(t.Context())
	check(t, err)
	live, err := history.LiveAt(time.Now().AddDate(100, 0, 0))
	check(t, err)
	if content, err := history.Content(ArchiveRevision, live.Revision); string(content) != "rules" {
		t.Errorf("%q, %v", content, err)
	}
	list := records(t, sampleDir, Filter{Principal: "user:alice", Result: Allowed})[1].Lists[0]
	if names, err := history.Names(list.Names); !slices.Equal(names, []string{"orders", "payroll.eu", "refunds"}) {
		t.Errorf("%q, %v", names, err)
	}

	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(sampleDir)))
	_, err = RotateKey(Options{Dir: dir}.KeyPath()) // the sample has no private key
	check(t, err)
	appendPops(t, openLog(t, Options{Dir: dir}), 1)
	verifyWhole(t, dir, verifyWhole(t, sampleDir).Head)
}
