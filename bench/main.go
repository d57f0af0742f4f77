// Command bench measures mqgate beside its peers, on loopback, and prints each
// figure with its target. docs/performance.md has the method.
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
)

type commandLine struct {
	Run  runCommand  `cmd:"" default:"withargs" help:"Run the benchmarks."`
	Load loadCommand `cmd:"" help:"Put the gateway's load on a deployment of your own."`
	Soak soakCommand `cmd:"" help:"Keep every surface at work, and fail if memory, goroutines or descriptors grow."`
	Peer peerCommand `cmd:"" hidden:""`
}

func main() {
	command := kong.Parse(&commandLine{}, kong.Name("bench"), kong.Vars{"suites": fmt.Sprint(suiteNames())})
	command.FatalIfErrorf(command.Run())
}

type runCommand struct {
	Suites   []string      `arg:"" optional:"" help:"Which to run, of ${suites}. By default, all."`
	Rounds   int           `default:"7" help:"How often the contenders take turns."`
	Turn     time.Duration `default:"400ms" help:"How long each turn is."`
	Binary   string        `type:"existingfile" help:"The mqgate to measure. By default, it is built."`
	Profiles string        `type:"existingdir" placeholder:"DIR" help:"Have each mqgate write its CPU profile there."`
	Seed     uint64        `help:"The seed of the run on fresh inputs. By default, a random one."`
}

// session is what the suites share.
type session struct {
	runCommand
	rig    *rig.Rig
	report *report.Report
}

type suite struct {
	name string
	// load is where the benchmark itself runs.
	load rig.Cores
	run  func(*session) error
}

func suites() []suite {
	return []suite{
		{"proxy", rig.LoadCore, (*session).besideProxy},
		{"opa", rig.LoadCore, (*session).besideOPA},
		{"decisions", rig.LoadCore, (*session).decisionEndpoint},
		{"batch", rig.LoadCore, (*session).largePush},
		{"names", rig.LoadCore, (*session).newNames},
		{"scale", rig.LoadCore, (*session).scale},
		{"fleet", rig.LoadCore, (*session).fleet},
		{"reload", rig.BothCores, (*session).reload},
		{"parked", rig.LoadCore, (*session).parkedPops},
		{"rabbitmq", rig.BothCores, (*session).besideRabbitMQ},
		{"audit", rig.BothCores, (*session).auditTools},
		{"console", rig.BothCores, (*session).consolePages},
	}
}

func suiteNames() (names []string) {
	for _, suite := range suites() {
		names = append(names, suite.name)
	}
	return names
}

func (c *runCommand) Run() (err error) {
	for _, name := range c.Suites {
		if !slices.Contains(suiteNames(), name) {
			return fmt.Errorf("no suite is called %q: want one of %v", name, suiteNames())
		}
	}
	if c.Seed == 0 {
		c.Seed = rand.Uint64N(1_000_000) + 2
	}
	s := &session{runCommand: *c, report: &report.Report{Out: os.Stdout}}
	if s.rig, err = rig.New(c.Binary); err != nil {
		return err
	}
	defer s.rig.Close()
	// Ctrl-C reaches the servers too, which ends the suite; the rig is then cleaned up.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)

	var failures []error
	for _, suite := range suites() {
		if len(interrupted) > 0 || len(c.Suites) > 0 && !slices.Contains(c.Suites, suite.name) {
			continue
		}
		if err := rig.Pin(suite.load); err != nil {
			return err
		}
		if err := suite.run(s); err != nil {
			s.report.Section("%s failed: %v", suite.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", suite.name, err))
		}
		s.rig.Clear()
	}
	s.report.Close()
	return errors.Join(failures...)
}
