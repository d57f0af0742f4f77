package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server/management"
)

type policyCommand struct {
	Test   policyTestCommand   `cmd:"" help:"Run the Rego tests with coverage, and the cases of cases.yaml."`
	Diff   policyDiffCommand   `cmd:"" help:"Print who gains and who loses what under a candidate."`
	Replay policyReplayCommand `cmd:"" help:"Decide the recorded traffic again under a candidate."`
	Build  policyBuildCommand  `cmd:"" help:"Write a signed OPA bundle."`
	Keygen policyKeygenCommand `cmd:"" help:"Make a key that signs bundles."`
}

// addressFlag is for the commands that ask what nobody really asked.
type addressFlag struct {
	IP netip.Addr `name:"ip" placeholder:"ADDRESS" help:"The client's address, for rules that read it (default: 127.0.0.1)."`
}

func compileConfigured(settings *config.Config) (*engine.Revision, error) {
	files, err := node.PolicyFiles(settings)
	if err != nil {
		return nil, err
	}
	return engine.Compile(files, node.PolicyOptions(settings))
}

// compileFolder compiles the policy in a folder, or for "" the configured one.
func compileFolder(settings *config.Config, dir string) (*engine.Revision, error) {
	if dir == "" {
		return compileConfigured(settings)
	}
	files, err := engine.ReadFiles(dir)
	if err != nil {
		return nil, err
	}
	if _, whole := files["routes/management/data.yaml"]; !whole {
		return nil, fmt.Errorf("%s does not hold a whole policy: copy the policy folder, and edit the copy", dir)
	}
	revision, err := engine.Compile(files, node.PolicyOptions(settings))
	if err == nil {
		err = node.CheckRoutes(settings, revision)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the policy in %s does not compile:", dir), err)
	}
	return revision, nil
}

func withDirectory(settings *config.Config, revision *engine.Revision) (*analysis.Policy, error) {
	return analysis.NewPolicy(engine.NewState(revision, settings.Directory), node.Listeners(settings))
}

// openPolicy pairs the policy in a folder, or for "" the configured one, with the configured callers.
func openPolicy(settings *config.Config, dir string) (*analysis.Policy, error) {
	revision, err := compileFolder(settings, dir)
	if err != nil {
		return nil, err
	}
	return withDirectory(settings, revision)
}

func openArchive(ctx context.Context, settings *config.Config) (*analysis.Archive, error) {
	logs, err := readAudit(ctx, settings)
	if err != nil {
		return nil, err
	}
	return analysis.OpenFleetArchive(ctx, logs)
}

// openPast returns the policy and the callers that were live at a moment.
func openPast(ctx context.Context, settings *config.Config, moment time.Time) (*analysis.Policy, error) {
	if moment.After(time.Now()) {
		return nil, fmt.Errorf("--at %s has not come yet", moment.Format(time.RFC3339))
	}
	archive, err := openArchive(ctx, settings)
	if err != nil {
		return nil, err
	}
	live, err := archive.History.LiveAt(moment)
	if err != nil {
		return nil, err
	}
	// The log does not say which listeners ran, so all that could have count.
	listeners := node.Listeners(settings)
	everyListener := listeners
	everyListener.Management, everyListener.Gateway = true, true
	policy, err := archive.Policy(live.Basis, everyListener)
	if err != nil {
		return archive.Policy(live.Basis, listeners)
	}
	return policy, nil
}

// readKnown finds the objects that exist: in the embedded broker or else in the
// latest archived lists, and with a filter also in the requests that pass it.
func readKnown(ctx context.Context, call *invocation, settings *config.Config, named *audit.Filter) (known *analysis.Known, err error) {
	known = &analysis.Known{}
	if settings.Management.Enable && settings.Management.Broker == config.BrokerEmbedded && !settings.Cluster.Enabled() {
		if known.Catalogs, err = embeddedCatalogs(ctx, settings); err != nil {
			return nil, err
		}
		known.Current = known.Catalogs != nil
	}
	archived := settings.Management.Enable && !known.Current
	if _, err := os.Stat(node.AuditDir(settings)); errors.Is(err, fs.ErrNotExist) || !archived && named == nil {
		return known, nil
	}
	archive, err := openArchive(ctx, settings)
	if err == nil && archived {
		known.Catalogs, err = archive.Catalogs(ctx)
	}
	if err == nil && named != nil {
		progress := call.stderr.Progress("Reading names from the audit log")
		defer progress.Done()
		err = archive.AddNamed(ctx, known, *named, progress.Update)
	}
	return known, err
}

func embeddedCatalogs(ctx context.Context, settings *config.Config) (map[string]*engine.Catalog, error) {
	db, err := database.OpenReadOnly(ctx, settings.DataDir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer db.Close()
	snapshot, err := embedded.Read(ctx, db)
	if err != nil {
		return nil, err
	}
	return management.Catalogs(snapshot, topology.Whole), nil
}

// bareVhost takes a vhost with or without its prefix.
func bareVhost(text string) string { return cmp.Or(strings.TrimPrefix(text, "vhost:"), text) }

func findingIf(found bool) error {
	if found {
		return errFinding
	}
	return nil
}
