package main

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/mqgate/mqgate/bench/internal/load"
)

// loadCommand puts the benchmark's small requests on a gateway that is already running.
type loadCommand struct {
	URL         *url.URL      `arg:"" help:"The gateway, such as https://queues.example.com:6711."`
	Keys        []string      `required:"" env:"MQGATE_KEYS" help:"API keys with the scopes produce and consume, separated by commas."`
	Queue       string        `default:"mqgate.loadtest" help:"The queue to push to and pop from. Its messages are lost."`
	Connections int           `default:"64"`
	Duration    time.Duration `default:"10s" help:"How long each of push, pop and ack runs."`
}

func (c *loadCommand) Run() error {
	target, port := load.Target{}, "80"
	switch c.URL.Scheme {
	case "https":
		target.TLS, port = &tls.Config{ServerName: c.URL.Hostname(), MinVersion: tls.VersionTLS12}, "443"
	case "http":
	default:
		return fmt.Errorf("%s: want an http:// or https:// URL", c.URL.Redacted())
	}
	if target.Address = c.URL.Host; c.URL.Port() == "" {
		target.Address = net.JoinHostPort(c.URL.Hostname(), port)
	}
	client, err := load.Dial(target, c.Connections)
	if err != nil {
		return err
	}
	defer client.Close()

	// A real broker stores the repeated message once, and has nothing for most pops.
	want := &load.Want{Statuses: []int{200, 201, 204}}
	for _, op := range smallOperations {
		requests := make([]load.Request, len(c.Keys))
		for i, secret := range c.Keys {
			requests[i] = op.make(c.URL.Host, secret, c.Queue)
			requests[i].Want = want
		}
		result, err := client.For(requests, c.Duration)
		if err != nil {
			return err
		}
		fmt.Printf("%-5s %8.0f requests a second, median %v, p99 %v\n",
			op.name, result.PerSecond(), result.Median.Round(time.Microsecond), result.P99.Round(time.Microsecond))
	}
	return nil
}
