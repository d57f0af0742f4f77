package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/internal/testrabbit"
)

// managementFigures are a server's rounds: milliseconds for a list, and requests a second for the others.
type managementFigures struct {
	list, queue, overview []float64
	// bareQueue is the hardest case for one queue: RabbitMQ leaves out its
	// statistics, and mqgate is reading all queues meanwhile.
	bareQueue []float64
	// quietList is the first list when none has been asked for lately, for which mqgate reads the broker.
	quietList float64
}

// besideRabbitMQ measures the broker first and alone, since mqgate's polling would slow it.
func (s *session) besideRabbitMQ() (err error) {
	s.report.Section("The management API, as a multiple of RabbitMQ's speed. mqgate's lists come from a snapshot and have fewer fields")
	broker, err := testrabbit.Start(testrabbit.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	t, own := newTopology(usualSize), basic(testrabbit.Username, testrabbit.Password)
	imported, err := sendOnce(broker.ManagementAddress, t.upload(own))
	if err != nil {
		return err
	}
	time.Sleep(15 * time.Second) // until the new queues have reported their statistics
	theirs, err := s.measureManagement(broker.ManagementAddress, t, own)
	if err != nil {
		return err
	}
	for _, p := range policies {
		if err := errors.Join(s.raceImport(t, p, imported), s.raceReads(t, p, broker, theirs)); err != nil {
			return err
		}
	}
	return nil
}

// sendOnce returns the milliseconds that one request takes.
func sendOnce(address string, request load.Request) (float64, error) {
	client, err := load.Dial(load.Target{Address: address}, 1)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	result, err := client.Once([]load.Request{request})
	return micros(result.Median) / 1000, err
}

// sendUntilGood repeats a request until its reply is the wanted one.
func sendUntilGood(address string, request load.Request) (err error) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		if _, err = sendOnce(address, request); err == nil {
			break
		}
	}
	return err
}

func (s *session) measureManagement(address string, t *topology, l login) (figures managementFigures, err error) {
	run := func(connections int, request load.Request) (result load.Result) {
		client, dialErr := load.Dial(load.Target{Address: address}, connections)
		if err = errors.Join(err, dialErr); err == nil {
			defer client.Close()
			result, err = client.For([]load.Request{request}, s.Turn)
		}
		return result
	}
	// One queue comes first, since mqgate goes on reading all of them for a while after a list.
	run(16, t.oneQueue(l, ""))
	for range s.Rounds {
		figures.queue = append(figures.queue, run(16, t.oneQueue(l, "")).PerSecond())
	}
	if err == nil {
		figures.quietList, err = sendOnce(address, t.list(l))
	}
	run(1, t.list(l))
	for range s.Rounds {
		figures.list = append(figures.list, micros(run(1, t.list(l)).Median)/1000)
		figures.bareQueue = append(figures.bareQueue, run(16, t.oneQueue(l, "?disable_stats=true&enable_queue_totals=true")).PerSecond())
		figures.overview = append(figures.overview, run(16, t.overview(l)).PerSecond())
	}
	return figures, err
}

func (s *session) raceImport(t *topology, p policy, theirs float64) error {
	var ours []float64
	for range 3 {
		gate, err := s.startManagement(rig.BothCores, t, p, "")
		if err != nil {
			return err
		}
		took, err := sendOnce(gate.address, t.upload(administrator))
		if s.rig.Clear(); err != nil {
			return err
		}
		ours = append(ours, took)
	}
	s.timesFaster("import, embedded broker, "+p.name, []float64{theirs}, ours, 10)
	return nil
}

func (s *session) raceReads(t *topology, p policy, broker *testrabbit.Broker, theirs managementFigures) error {
	defer s.rig.Clear()
	gate, err := s.startManagement(rig.BothCores, t, p, broker.Section())
	if err == nil {
		err = sendUntilGood(gate.address, t.oneQueue(reader, ""))
	}
	if err != nil {
		return err
	}
	ours, err := s.measureManagement(gate.address, t, reader)
	if err != nil {
		return err
	}
	cold, coldErr := gate.firstLists(t, gate.hideQueue)
	changed, changedErr := gate.firstLists(t, gate.addQueue)
	if err := errors.Join(changedErr, coldErr); err != nil {
		return err
	}
	s.timesFaster("list of 10,000 queues, "+p.name, theirs.list, ours.list, 100)
	s.timesFaster("first list of a topology, "+p.name, theirs.list, changed, 10)
	s.timesFaster("first list of a revision, "+p.name, theirs.list, cold, 10)
	s.report.Add(report.Row{
		Name: "first list after a quiet minute, " + p.name, Rounds: []float64{theirs.quietList / ours.quietList},
		Detail: fmt.Sprintf("mqgate %.0f ms | RabbitMQ %.0f ms", ours.quietList, theirs.quietList),
	})
	s.timesTheRate("one queue, "+p.name, theirs.queue, ours.queue)
	s.timesTheRate("one queue, hardest case, "+p.name, theirs.bareQueue, ours.bareQueue)
	s.timesTheRate("overview, "+p.name, theirs.overview, ours.overview)
	return nil
}

func (s *session) timesTheRate(name string, theirs, ours []float64) {
	s.report.Add(report.Row{
		Name: name, Rounds: report.Ratios(ours, theirs), Target: report.AtLeast(10),
		Detail: fmt.Sprintf("mqgate %.0f/s | RabbitMQ %.0f/s", report.Median(ours), report.Median(theirs)),
	})
}

// addQueue changes the topology.
func (m *mqgate) addQueue(t *topology, _ int) error {
	_, err := sendOnce(m.address, (&topology{queues: []string{t.word(12)}}).upload(administrator))
	return err
}

// hideQueue changes the grants, which is the worst case: nothing is remembered.
func (m *mqgate) hideQueue(t *topology, round int) error {
	queue := t.queues[hiddenTeams+1+round]
	if err := m.appendTo("policies/grants.csv", "p, user:reader, vhost:/, queue:"+queue+", read, deny\n"); err != nil {
		return err
	}
	return sendUntilGood(m.address, reader.get("/api/queues/%2F/"+queue, &load.Want{Statuses: []int{404}}))
}

// firstLists times the first list after each of a few changes.
func (m *mqgate) firstLists(t *topology, change func(t *topology, round int) error) (millis []float64, err error) {
	for round := range 3 {
		if err := change(t, round); err != nil {
			return nil, err
		}
		took, err := sendOnce(m.address, t.list(reader))
		if err != nil {
			return nil, err
		}
		millis = append(millis, took)
	}
	return millis, nil
}

func (s *session) timesFaster(name string, theirMillis, ourMillis []float64, target float64) {
	theirs := report.Median(theirMillis)
	s.report.Add(report.Row{
		Name: name, Rounds: report.Ratios(slices.Repeat([]float64{theirs}, len(ourMillis)), ourMillis), Target: report.AtLeast(target),
		Detail: fmt.Sprintf("mqgate %.1f ms | RabbitMQ %.0f ms", report.Median(ourMillis), theirs),
	})
}
