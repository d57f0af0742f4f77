package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
)

// mqgate is a running node.
type mqgate struct {
	contender
	dir, admin string
}

// startMqgate serves a policy and settings, of which one listener is on address.
// Everything that the settings leave out has its default.
func (s *session) startMqgate(cores rig.Cores, address, settings string, policy engine.Files) (*mqgate, error) {
	m := &mqgate{contender: contender{name: "mqgate", address: address}, admin: rig.FreeAddress()}
	files := map[string]string{"mqgate.toml": fmt.Sprintf("policy_dir = \"policies\"\n[admin]\nlisten = %q\n%s", m.admin, settings)}
	for name, text := range policy {
		files["policies/"+name] = text
	}
	if address == "" {
		m.address = m.admin
	}
	var err error
	if m.dir, err = s.rig.Folder("mqgate", files); err != nil {
		return nil, err
	}
	args := []string{"serve"}
	if s.Profiles != "" {
		args = append(args, "--cpu-profile", filepath.Join(s.Profiles, filepath.Base(m.dir)+".pprof"))
	}
	process, err := s.rig.Start(cores, m.dir, m.address, s.rig.Mqgate, args...)
	m.processes, m.recorded = []*rig.Process{process}, m.countDecisions
	return m, err
}

func (s *session) startGateway(cores rig.Cores, w *world, p policy, upstream *broker) (*mqgate, error) {
	files, err := w.policyFiles(p)
	if err != nil {
		return nil, err
	}
	upstream.host(w)
	address := rig.FreeAddress()
	return s.startMqgate(cores, address, gatewaySettings(address, upstream)+w.tenantSettings(), files)
}

func gatewaySettings(address string, upstream *broker) string {
	return fmt.Sprintf("[gateway]\nenable = true\nlisten = %q\nupstream = \"http://%s\"\nmax_parked_pops = 20_000\n", address, upstream.address)
}

func (m *mqgate) appendTo(file, addition string) error {
	path := filepath.Join(m.dir, file)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(content, addition...), 0o600)
}

func (m *mqgate) auditDir() string { return filepath.Join(m.dir, "data", "audit") }

func (m *mqgate) countDecisions() (count int, err error) {
	for _, err := range audit.NewReader(m.auditDir()).Records(context.Background(), audit.Filter{Result: audit.Allowed}) {
		if err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

// untilCompressed returns a test that holds until the node has compressed at
// least so many segments of its audit log, and one since the test first ran.
func (m *mqgate) untilCompressed(segments int) func() bool {
	wanted := 0
	return func() bool {
		// A segment's index is the last thing written for it. The pattern is sound.
		done, _ := filepath.Glob(filepath.Join(m.auditDir(), "index", "*.json"))
		if wanted == 0 {
			wanted = max(segments, len(done)+1)
		}
		return len(done) < wanted
	}
}
