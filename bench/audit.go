package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

const (
	replayedRecords = 1_000_000
	searchedRecords = 10_000_000
)

func (s *session) auditTools() error {
	w := newWorld(usualSize, fixedSeed)
	files := map[string]string{"mqgate.toml": `policy_dir = "policy0"`}
	for i, p := range policies {
		policy, err := w.policyFiles(p)
		if err != nil {
			return err
		}
		for name, text := range policy {
			files[fmt.Sprintf("policy%d/%s", i, name)] = text
		}
	}
	dir, err := s.rig.Folder("audit", files)
	if err != nil {
		return err
	}
	logDir := filepath.Join(dir, "data", "audit")

	s.report.Section("A prepared Rego query for each of a million records, as a multiple of the CPU of policy replay")
	if err := w.record(logDir, replayedRecords); err != nil {
		return err
	}
	for i, p := range policies {
		if err := s.raceReplay(w, p, dir, fmt.Sprint("policy", i)); err != nil {
			return err
		}
	}
	s.report.Section("Ten million records: jq's CPU for each, on a tenth of them and uncompressed, as a multiple of mqgate's")
	if err := w.record(logDir, searchedRecords-replayedRecords); err != nil {
		return err
	}
	return s.raceJQ(w, dir, logDir)
}

// plainRequest has nothing to describe and meets no limit.
type plainRequest struct{}

func (plainRequest) Describe() error { return nil }
func (plainRequest) Admit() error    { return nil }

// record decides pushes, pops and acks of all keys under the shipped policy, into an audit log.
func (w *world) record(dir string, count int64) (err error) {
	state, err := w.state(shippedPolicy)
	if err != nil {
		return err
	}
	log, err := audit.Open(audit.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, awaitCompression(dir), log.Close()) }()
	gate := engine.NewGate(log)
	if err := gate.Announce(state); err != nil {
		return err
	}
	var next atomic.Int64
	var callers errgroup.Group
	for i := range connections {
		callers.Go(func() error {
			q := &engine.Question{ClientIP: netip.AddrFrom4([4]byte{127, 1, 0, byte(i)})}
			for n := next.Add(1); n <= count; n = next.Add(1) {
				w.ask(q, state, int(uint64(n)*0x9e3779b97f4a7c15>>40))
				if ruling := gate.Judge(state, q, plainRequest{}); !ruling.Allow || ruling.Unrecorded != nil {
					return errors.Join(errors.New("a request was refused"), ruling.Unrecorded)
				}
			}
			return nil
		})
	}
	return callers.Wait()
}

func (w *world) ask(q *engine.Question, state *engine.State, choice int) {
	key, r := choice%len(w.keys), peerRoutes[choice/len(w.keys)%len(peerRoutes)]
	q.Time, q.Principal, q.Route = time.Now(), state.Directory.Principals()[key], state.Revision.Route(input.Gateway, r.route)
	q.Method, q.Path, q.Objects = r.route.Method, r.prefix, q.Objects[:0]
	if queue := w.keys[key].tenant.queues[choice>>20%4]; r.action != "" {
		q.Objects = append(q.Objects, engine.Object{Action: identity.Action(r.action), Kind: input.Queue, Name: queue})
		if q.Route.HasParams() {
			q.Path += queue
		}
	}
}

func awaitCompression(dir string) error {
	for start := time.Now(); time.Since(start) < 5*time.Minute; time.Sleep(100 * time.Millisecond) {
		if plain, err := filepath.Glob(filepath.Join(dir, "*.ndjson")); len(plain) <= 1 {
			return err
		}
	}
	return errors.New("closed segments are not being compressed")
}

func (s *session) raceReplay(w *world, p policy, dir, candidate string) error {
	files, err := w.policyFiles(p)
	if err != nil {
		return err
	}
	plain, err := regoDecider(w, files)
	if err != nil {
		return err
	}
	var theirs, ours []float64
	for range 3 {
		cost, plainErr := s.timeDecider(plain)
		replay, err := rig.Command(dir, nil, s.rig.Mqgate, "policy", "replay", candidate, "--json")
		if err := errors.Join(plainErr, err); err != nil {
			return err
		}
		if !bytes.Contains(replay.Output, fmt.Append(nil, replayedRecords)) {
			return fmt.Errorf("not every record was replayed: %s", replay.Output)
		}
		theirs, ours = append(theirs, cost), append(ours, micros(replay.CPU)/replayedRecords)
	}
	s.report.Add(report.Row{
		Name: p.name, Rounds: report.Ratios(theirs, ours), Target: report.AtLeast(5),
		Detail: fmt.Sprintf("Rego %.1f µs | replay %.2f µs", report.Median(theirs), report.Median(ours)),
	})
	return nil
}

func (s *session) raceJQ(w *world, dir, logDir string) error {
	closed, err := filepath.Glob(filepath.Join(logDir, "*.zst"))
	if err != nil {
		return err
	}
	sample, stored, err := unpack(closed[:len(closed)/10])
	if err != nil {
		return err
	}
	records, tenant := float64(bytes.Count(sample, []byte("\n"))), w.tenants[7].name
	commands := [][]string{{"audit", "query", "--json", "--tenant", tenant}, {"audit", "verify"}}
	var theirs []float64
	var ours, seconds, peaks [2][]float64
	for range 3 {
		jq, err := rig.Command(dir, bytes.NewReader(sample), "jq", "-c", fmt.Sprintf("select(.tenant == %q)", tenant))
		if err != nil {
			return err
		}
		theirs = append(theirs, micros(jq.CPU)/records)
		for i, args := range commands {
			run, err := rig.Command(dir, nil, s.rig.Mqgate, args...)
			if err != nil {
				return err
			}
			if found := bytes.Count(run.Output, []byte("\n")); args[1] == "query" && found < 9*bytes.Count(jq.Output, []byte("\n")) {
				return fmt.Errorf("the query found only %d records", found)
			}
			ours[i], seconds[i] = append(ours[i], micros(run.CPU)/searchedRecords), append(seconds[i], run.Elapsed.Seconds())
			peaks[i] = append(peaks[i], float64(run.PeakBytes)/(1<<20))
		}
	}
	for i, args := range commands {
		s.report.Add(report.Row{
			Name: "audit " + args[1], Rounds: report.Ratios(theirs, ours[i]), Target: report.AtLeast(10),
			Detail: fmt.Sprintf("jq %.1f µs | mqgate %.2f µs, %.1f s for all", report.Median(theirs), report.Median(ours[i]), report.Median(seconds[i])),
		})
		s.report.Add(report.Row{Name: "its peak memory", Rounds: peaks[i], Unit: " MiB", Target: report.AtMost(200)})
	}
	s.report.Add(report.Row{
		Name: "a record in a closed segment", Rounds: []float64{float64(stored) / records}, Unit: " B", Target: report.AtMost(60),
		Detail: fmt.Sprintf("%.0f B in the live one", float64(len(sample))/records),
	})
	return nil
}

// unpack returns the lines of closed segments, and the bytes that they take on disk.
func unpack(segments []string) (lines []byte, stored int, err error) {
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		return nil, 0, err
	}
	defer decoder.Close()
	for _, segment := range segments {
		packed, err := os.ReadFile(segment)
		if err == nil {
			lines, err = decoder.DecodeAll(packed, lines)
		}
		if err != nil {
			return nil, 0, err
		}
		stored += len(packed)
	}
	return lines, stored, nil
}
