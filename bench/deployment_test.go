package main

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestLoadRunsOnADeploymentAndStopsAtARefusal(t *testing.T) {
	upstream, err := startBroker()
	if err != nil {
		t.Fatal(err)
	}
	defer upstream.stop()
	w := newWorld(size{1, 1, 2}, fixedSeed)
	gate := testgate.Start(t, "[gateway]\nenable = true\nupstream = 'http://"+upstream.address+"'\n"+w.tenantSettings())
	defer gate.Stop()

	command := loadCommand{
		URL: &url.URL{Scheme: "http", Host: gate.Gateway.Address}, Keys: []string{w.keys[0].secret},
		Queue: "mqgate.loadtest", Connections: 2, Duration: 500 * time.Millisecond,
	}
	if err := command.Run(); err != nil {
		t.Error(err)
	}
	command.Keys = []string{"qk_live_unknown"}
	if err := command.Run(); err == nil || !strings.Contains(err.Error(), "got 401") {
		t.Errorf("an unknown key gave %v", err)
	}
}
