package audit

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheManualsShipperFollowsAcrossARestart(t *testing.T) {
	t.Parallel()
	gate, _ := start(t, "")
	pop := func() string { return gate.Gateway.Bearer(apiKey).Get(popPath).Header.Get("X-Decision-Id") }
	before := pop()

	recipe := regexp.MustCompile("`mqgate (audit query --follow.*?)`").FindStringSubmatch(testgate.ProjectFile(t, "docs/audit.md"))
	ctx, stop := context.WithTimeout(t.Context(), testgate.Patience)
	shipper := exec.CommandContext(ctx, testgate.Binary(t), strings.Fields(recipe[1])...)
	shipper.Dir = gate.Dir
	lines := bufio.NewScanner(testgate.Must(shipper.StdoutPipe())(t))
	testgate.Check(t, shipper.Start())
	defer func() {
		stop()
		_ = shipper.Wait() // It was killed.
	}()
	await := func(id string) {
		t.Helper()
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), `{"id":"`+id+`"`) && strings.Contains(lines.Text(), `"input":`) {
				return
			}
		}
		t.Fatalf("%s was never printed", id)
	}
	await(before)
	await(pop())
	gate.Restart()
	await(pop())
}

func TestTheSigningKeyCanLiveOutsideTheDataFolder(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "audit.key")
	gate, _ := start(t, "signing_key = '"+key+"'")
	gate.Gateway.Bearer(apiKey).Get(popPath)
	gate.Output("audit", "rotate-key")
	gate.Restart()
	gate.Stop()
	if strays := testgate.Must(filepath.Glob(gate.Path("data/audit/*.key")))(t); len(strays) > 0 {
		t.Errorf("the log's folder holds %v", strays)
	}
	testgate.Check(t, os.Remove(key))
	gate.Output("audit", "verify", "--public-key", key+".pub")
}
