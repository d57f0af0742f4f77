// Package console is the auditors' pages on the admin listener. It reads the
// audit log, the policy and usage, and changes nothing.
package console

import (
	"context"
	"log/slog"
	"runtime"
	"time"

	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/console/draft"
	"github.com/mqgate/mqgate/server/dryrun"
)

// Options are what a node shows of itself.
type Options struct {
	// Logs are this node's, in AuditDir, and the rest of its fleet's.
	Logs      *audit.Fleet
	AuditDir  string
	Listeners dryrun.Listeners
	Status    func() Status
	// Catalogs returns the broker's lists as they are now, or nil.
	Catalogs func(topology.Depth) map[string]*engine.Catalog
	// Usage is nil unless the gateway is enabled.
	Usage Usage
	// ParseTime reads a moment as the command line does.
	ParseTime func(text string) (time.Time, error)
	Drafts    *draft.Runner
	Log       *slog.Logger
}

// Status is what a node knows of the policies that are not live.
type Status struct {
	// ConfigError and PolicyError are why the files, as they were at ReloadedAt, are not live.
	ConfigError, PolicyError error
	ReloadedAt               time.Time
	// Shadow is the candidate that runs beside the live policy, or nil.
	Shadow       *engine.Revision
	ShadowBroken bool
}

// Usage is what the gateway has metered. A tenant is its UUID.
type Usage interface {
	Published(ctx context.Context, now time.Time) (map[string]int64, error)
	Report(ctx context.Context, query usage.Query) ([]usage.Row, error)
	Queues(ctx context.Context, tenant string) (int64, error)
}

const (
	// searchBudget leaves time for the segment in hand, so that a page takes about a second at most.
	searchBudget = 400 * time.Millisecond
	// pageTimeout covers the wait for a turn and the work.
	pageTimeout = 20 * time.Second
)

type console struct {
	Options
	pages  templates
	assets assets
	// turns leaves half of the cores to the listeners, however many auditors look.
	turns chan struct{}
}

// Endpoints returns the console's, by the names that the route table uses.
func Endpoints(options Options) map[string]admin.NewEndpoint {
	c := &console{Options: options, assets: loadAssets()}
	c.pages, c.turns = parseTemplates(c.assets), make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	return map[string]admin.NewEndpoint{
		"console_home":       admin.Func(redirectHome),
		"console_asset":      admin.Func(c.assets.serve),
		"console_decisions":  c.page(c.decisions),
		"console_tail":       c.page(c.tail),
		"console_decision":   c.page(c.decision),
		"console_access":     c.page(c.access),
		"console_who_can":    c.page(c.whoCan),
		"console_policy":     c.page(c.policy),
		"console_change":     c.page(c.change),
		"console_revision":   c.page(c.revision),
		"console_playground": c.page(c.playground),
		"console_draft":      c.newDraftEndpoint,
		"console_tenants":    c.page(c.tenants),
		"console_tenant":     c.page(c.tenant),
	}
}
