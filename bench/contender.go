package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mqgate/mqgate/bench/internal/load"
	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
)

const connections = 64

// contender is a server under load, made of one process or several.
type contender struct {
	name      string
	address   string
	processes []*rig.Process
	// recorded, if set, counts the decisions that it logged. It is called after the stop.
	recorded func() (int, error)
	// owes, if set, reports whether it needs more turns than the usual.
	owes func() bool

	client *load.Client
	// sent counts all requests, and timed those in turns.
	sent, timed int
	// warm is its CPU time when the turns began, and inTurns what they took.
	warm, inTurns time.Duration
	// background is the µs for each request that it spent outside its turns and on stopping.
	background float64
}

func (c *contender) cpu() (total time.Duration) {
	for _, process := range c.processes {
		total += process.CPU()
	}
	return total
}

// warmUp connects and sends each request once.
func (c *contender) warmUp(connections int, requests ...[]load.Request) (err error) {
	if c.client, err = load.Dial(load.Target{Address: c.address}, connections); err != nil {
		return err
	}
	for _, list := range requests {
		result, err := c.client.Once(list)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		c.sent += result.Requests
	}
	// What the warm-up left for later is not the turns' cost.
	for start := time.Now(); time.Since(start) < 10*time.Second; {
		before := c.cpu()
		time.Sleep(settleTime)
		if c.warm = c.cpu(); c.warm-before < settleTime/50 {
			break
		}
	}
	return nil
}

const settleTime = 500 * time.Millisecond

// series is one contender's turns on one workload.
type series struct {
	contender *contender
	requests  []load.Request

	micros, perSecond, p99Millis, busy []float64
	used                               time.Duration
	answered                           int
}

func (s *series) takeTurn(length time.Duration) error {
	c := s.contender
	before := c.cpu()
	result, err := c.client.For(s.requests, length)
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	used := c.cpu() - before
	c.sent, c.timed, c.inTurns = c.sent+result.Requests, c.timed+result.Requests, c.inTurns+used
	s.used, s.answered = s.used+used, s.answered+result.Requests
	s.micros = append(s.micros, micros(used)/float64(result.Requests))
	s.perSecond = append(s.perSecond, result.PerSecond())
	s.p99Millis = append(s.p99Millis, micros(result.P99)/1000)
	s.busy = append(s.busy, 100*used.Seconds()/result.Elapsed.Seconds())
	return nil
}

func micros(d time.Duration) float64 { return d.Seconds() * 1e6 }

// alternate gives each series its turns, and then stops the contenders.
func (s *session) alternate(all ...*series) error {
	// Short turns let a shared machine's changes of speed fall on all alike.
	const split = 3
	owes := func(one *series) bool { return one.contender.owes != nil && one.contender.owes() }
	for turn := 0; turn < s.Rounds*split || slices.ContainsFunc(all, owes); turn++ {
		if turn > 50*s.Rounds*split {
			return errors.New("a contender does not finish its background work")
		}
		for _, one := range all {
			if err := one.takeTurn(s.Turn / split); err != nil {
				return err
			}
		}
	}
	for _, one := range all {
		if err := one.contender.stop(); err != nil {
			return err
		}
	}
	return nil
}

// stop ends the contender, charges what it did outside its turns, and checks its log.
func (c *contender) stop() error {
	if c.client == nil {
		return nil
	}
	c.client.Close()
	c.client = nil
	total := c.cpu()
	if c.recorded != nil {
		// Only mqgate has work left to do at its stop: compressing and syncing.
		c.processes[0].Stop()
		total = c.cpu()
	}
	c.background = max(0, micros(total-c.warm-c.inTurns)/float64(c.timed))
	if c.recorded == nil {
		return nil
	}
	recorded, err := c.recorded()
	if err == nil && recorded != c.sent {
		err = fmt.Errorf("%s answered %d requests and recorded %d", c.name, c.sent, recorded)
	}
	return err
}

// cost is the µs of CPU for a request in each round, background work included.
func (s *series) cost() []float64 {
	cost := make([]float64, len(s.micros))
	for i, inTurn := range s.micros {
		cost[i] = inTurn + s.contender.background
	}
	return cost
}

// overallCost is that of all rounds together.
func (s *series) overallCost() float64 {
	return micros(s.used)/float64(s.answered) + s.contender.background
}

func (s *series) String() string {
	return fmt.Sprintf("%s %.1f µs, %.0f/s, p99 %.1f ms, %.0f%% busy", s.contender.name,
		s.overallCost(), report.Median(s.perSecond), report.Median(s.p99Millis), report.Median(s.busy))
}

// compare reports how many times the CPU of b that a takes.
func (s *session) compare(name string, a, b *series, target report.Target) {
	s.report.Add(report.Row{
		Name: name, Rounds: report.Ratios(a.cost(), b.cost()), Overall: a.overallCost() / b.overallCost(),
		Target: target, Detail: a.String() + " | " + b.String(),
	})
}
