// Package valkey keeps the counters that the nodes of a fleet share: token
// buckets, monthly quotas and parked pops. None of it needs to be durable.
package valkey

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/mqgate/mqgate/domain/usage"
)

const (
	// The braces keep all keys on one shard. The number is the format's version.
	nodesKey   = "{mqgate}:1:nodes"
	tenantsKey = "{mqgate}:1:tenants"
	receiptKey = "{mqgate}:1:receipt:"

	// nodeLife is how long a silent node keeps its slots.
	nodeLife = 10 * time.Second
	// keyLife clears up after a fleet that is gone.
	keyLife        = 40 * 24 * time.Hour
	connectTimeout = 5 * time.Second
)

//go:embed exchange.lua
var exchangeSource string

// Counters is one node's connection.
type Counters struct {
	client   valkey.Client
	exchange *valkey.Lua
	address  string
	node     string

	calls, failures atomic.Uint64
}

// Open connects, and later reconnects by itself. No error holds the URL's password.
func Open(url string) (*Counters, error) {
	options, err := valkey.ParseURL(url)
	if err != nil {
		// The parser's own error quotes the URL.
		return nil, errors.New("cannot read the Valkey URL: want redis://user:password@host:port/database, " +
			"with special characters percent-encoded and valid options")
	}
	// A report that is sent again is refused as overtaken.
	options.DisableRetry, options.DisableCache, options.PipelineMultiplex = true, true, -1
	options.Dialer.Timeout = cmp.Or(options.Dialer.Timeout, connectTimeout)
	c := &Counters{exchange: valkey.NewLuaScript(exchangeSource), address: options.InitAddress[0], node: rand.Text()[:12]}
	if c.client, err = valkey.NewClient(options); err != nil {
		return nil, c.failed(err)
	}
	return c, nil
}

func (c *Counters) failed(err error) error { return fmt.Errorf("Valkey at %s: %w", c.address, err) }

// Exchange adds a report, and returns how the fleet stands with it.
func (c *Counters) Exchange(ctx context.Context, report usage.Report) (standing usage.Standing, err error) {
	args := []string{c.node, valkey.BinaryString(encode(report)), seconds(nodeLife), seconds(keyLife)}
	answer, err := c.exchange.Exec(ctx, c.client, []string{nodesKey, tenantsKey, receiptKey + c.node}, args).AsBytes()
	if err == nil {
		standing, err = decode(answer, len(report.Tenants))
	}
	c.calls.Add(1)
	if err != nil {
		c.failures.Add(1)
		return standing, c.failed(err)
	}
	return standing, nil
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d / time.Second)) }

// Calls counts the exchanges, and those that failed.
func (c *Counters) Calls() (all, failed uint64) { return c.calls.Load(), c.failures.Load() }

// Close leaves the fleet.
func (c *Counters) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// If this fails, the node is taken for dead a little later.
	c.client.DoMulti(ctx, c.client.B().Hdel().Key(nodesKey).Field(c.node).Build(), c.client.B().Del().Key(receiptKey+c.node).Build())
	c.client.Close()
}
