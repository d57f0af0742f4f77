package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/engine/audit"
)

const (
	auditorSettings = "[[admin.users]]\nname = \"auditor\"\npassword = \"benchmark\"\ntags = [\"auditor\"]\n"
	auditorLogin    = "Authorization: Basic YXVkaXRvcjpiZW5jaG1hcms="
)

func (s *session) consolePages() error {
	w := newWorld(usualSize, fixedSeed)
	return s.timeConsole(w, func(auditDir string) error { return w.record(auditDir, searchedRecords) })
}

// timeConsole has fill write the log of a node, and then looks at it.
func (s *session) timeConsole(w *world, fill func(auditDir string) error) error {
	s.report.Section("The console's pages, with ten million records in the log")
	upstream, err := startBroker()
	if err != nil {
		return err
	}
	defer upstream.stop()
	files, err := w.policyFiles(shippedPolicy)
	if err != nil {
		return err
	}
	address := rig.FreeAddress()
	settings := fmt.Sprintf("[gateway]\nenable = true\nlisten = %q\nupstream = \"http://%s\"\n", address, upstream.address)
	gate, err := s.startMqgate(rig.BothCores, address, auditorSettings+settings+w.tenantSettings(), files)
	if err != nil {
		return err
	}
	gate.processes[0].Stop()
	if err := fill(gate.auditDir()); err != nil {
		return err
	}
	if gate.processes[0], err = s.rig.Start(rig.BothCores, gate.dir, address, s.rig.Mqgate, "serve"); err != nil {
		return err
	}
	defer gate.processes[0].Stop()

	// This load also fills the live segment, which has no index.
	alone := &series{contender: &gate.contender, requests: w.requests(smallOperations...)}
	if err := gate.warmUp(connections, alone.requests); err != nil {
		return err
	}
	defer gate.client.Close()
	if err := alone.takeTurn(2 * time.Second); err != nil {
		return err
	}
	pages, err := consoleRequests(w, gate.auditDir())
	if err != nil {
		return err
	}
	auditor, err := load.Dial(load.Target{Address: gate.admin}, 1)
	if err != nil {
		return err
	}
	defer auditor.Close()
	for _, page := range pages {
		if err := s.timePage(auditor, page); err != nil {
			return fmt.Errorf("%s: %w", page.name, err)
		}
	}
	return s.serveBesideSearches(auditor, pages[1].request, alone)
}

type consolePage struct {
	name    string
	request load.Request
}

// consoleRequests has the costliest search second.
func consoleRequests(w *world, auditDir string) ([]consolePage, error) {
	var oldest audit.ID
	for record, err := range audit.NewReader(auditDir).Records(context.Background(), audit.Filter{}) {
		if err != nil {
			return nil, err
		}
		oldest = record.ID
		break
	}
	page := func(name, target, shows string) consolePage {
		want := &load.Want{Statuses: []int{200}, Contains: []byte(shows)}
		return consolePage{name, load.NewRequest("mqgate", "GET", "/console/"+target, nil, want, auditorLogin)}
	}
	k := w.keys[7]
	return []consolePage{
		page("decisions, all counted", "decisions?since=all", `id="allowed">10,`),
		page("a search that most records match", "decisions?since=all&surface=gateway", "Searched back to"),
		page("a search for one key", "decisions?since=all&principal="+k.name, "/console/decisions/"),
		page("a search that nothing matches", "decisions?since=all&principal=nobody", "No decisions match"),
		page("the oldest decision", "decisions/"+oldest.String(), "<mark>"),
		page("access", "access", "tenant:"),
		page("who can, at a time", "access/who-can?at=1s&object=queue:mail&in=tenant:"+k.tenant.name, "key:"+k.name),
		page("policy", "policy", "First in the log"),
		page("playground", "playground?target=/api/v1/pop/queue/mail&as=key:"+k.name, "<mark>"),
		page("tenants", "tenants", "1,000 tenants"),
		page("one tenant", "tenants/"+k.tenant.name, k.name),
	}, nil
}

func (s *session) timePage(auditor *load.Client, page consolePage) error {
	row := report.Row{Name: page.name, Unit: " s", Target: report.AtMost(1)}
	for range min(s.Rounds, 3) {
		result, err := auditor.Once([]load.Request{page.request})
		if err != nil {
			return err
		}
		row.Rounds = append(row.Rounds, result.Elapsed.Seconds())
	}
	s.report.Add(row)
	return nil
}

// serveBesideSearches loads the gateway while an auditor searches without a pause.
func (s *session) serveBesideSearches(auditor *load.Client, search load.Request, alone *series) error {
	const length = 2 * time.Second
	beside := &series{contender: alone.contender, requests: alone.requests}
	var both errgroup.Group
	var searches load.Result
	both.Go(func() error { return beside.takeTurn(length) })
	both.Go(func() (err error) {
		searches, err = auditor.For([]load.Request{search}, length)
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	s.report.Add(report.Row{
		Name: "the gateway's rate beside searches", Rounds: report.Ratios(beside.perSecond, alone.perSecond), Target: report.AtLeast(0.4),
		Detail: fmt.Sprintf("%.0f a second, p99 %.1f ms | %.0f and %.1f ms alone | a search takes %.2f s",
			beside.perSecond[0], beside.p99Millis[0], alone.perSecond[0], alone.p99Millis[0], searches.Median.Seconds()),
	})
	return nil
}
