//go:build real

package shipping

import (
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheManualsBackupRestores(t *testing.T) {
	t.Parallel()
	node := testgate.Start(t, newFleet(t, "").alone)
	ids := pop(node, 3)
	node.Stop()
	manual := testgate.ProjectFile(t, "docs/operations.md")
	backup := regexp.MustCompile("(?s)## Backup and restore.*?```sh\n(.*?)```").FindStringSubmatch(manual)[1]
	shell := exec.Command("sh", "-ec", `mqgate() { "$0" "$@"; }; `+backup+`rm -r data; mv restored/data .; mqgate audit rotate-key`, testgate.Binary(t))
	shell.Dir = node.Dir
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	node.Start()
	ids = append(ids, pop(node, 3)...)
	node.Output("audit", "verify")
	if got := idsOf(t, node.Output("audit", "query", "--json", "--principal", principal)); !slices.Equal(got, ids) {
		t.Errorf("got %v, want %v", got, ids)
	}
}
