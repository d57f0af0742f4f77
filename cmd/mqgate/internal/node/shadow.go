package node

import (
	"sync"
	"sync/atomic"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/server/dryrun"
	"github.com/mqgate/mqgate/server/metrics"
)

// Listeners are those of a configuration, for the policy tools.
func Listeners(settings *config.Config) dryrun.Listeners {
	return dryrun.Listeners{Management: settings.Management.Enable, Gateway: settings.Gateway.Enable, Extended: settings.Management.API == config.APIExtended}
}

// PolicyOptions are the settings that are part of a revision.
func PolicyOptions(settings *config.Config) engine.Options {
	return engine.Options{WithoutGrants: !settings.Grants}
}

// shadows runs the candidate of shadow_policy_dir.
type shadows struct {
	running atomic.Pointer[analysis.Shadow]
	// broken is set while the folder does not load. No candidate runs then.
	broken  atomic.Bool
	counts  analysis.ShadowCounts
	retired sync.WaitGroup
}

func (n *Node) startShadow() {
	n.loadShadow(readShadow(n.settings))
	n.onStop(func() error { n.replaceShadow(nil); n.shadows.retired.Wait(); return nil })
}

// shadowFiles are those of shadow_policy_dir, or none if it is not set.
type shadowFiles struct {
	files   engine.Files
	options engine.Options
	err     error
}

func readShadow(settings *config.Config) (read shadowFiles) {
	if read.options = PolicyOptions(settings); settings.ShadowPolicyDir != "" {
		read.files, read.err = engine.ReadFiles(settings.ShadowPolicyDir)
	}
	return read
}

// followShadows loads candidates aside, so that none delays the live policy.
// Of those that one goroutine offers meanwhile, only the last is loaded.
func (n *Node) followShadows() (offer func(shadowFiles), stop func()) {
	next := make(chan shadowFiles, 1)
	var loading sync.WaitGroup
	loading.Go(func() {
		for read := range next {
			n.loadShadow(read)
		}
	})
	withdraw := func() {
		select {
		case <-next:
		default:
		}
	}
	return func(read shadowFiles) { withdraw(); next <- read }, func() { withdraw(); close(next); loading.Wait() }
}

// loadShadow follows the folder. Whatever is wrong with it, the live policy runs on.
func (n *Node) loadShadow(read shadowFiles) {
	shadow, err := n.shadowFor(read)
	if n.shadows.broken.Store(err != nil); err != nil {
		n.log.Error("the shadow policy does not load, so none runs", "error", err)
	}
	if shadow != n.shadows.running.Load() {
		n.replaceShadow(shadow)
	}
}

func (n *Node) shadowFor(read shadowFiles) (*analysis.Shadow, error) {
	if read.files == nil || read.err != nil {
		return nil, read.err
	}
	if running := n.shadows.running.Load(); running != nil && running.Revision().ID() == read.files.RevisionID(read.options) {
		return running, nil
	}
	candidate, err := engine.Compile(read.files, read.options)
	if err == nil {
		err = n.pipeline.Check(candidate)
	}
	if err == nil {
		err = n.gate.ArchiveRevision(candidate)
	}
	if err != nil {
		return nil, err
	}
	return analysis.StartShadow(candidate, Listeners(n.settings), n.audit, &n.shadows.counts)
}

func (n *Node) replaceShadow(shadow *analysis.Shadow) {
	if shadow == nil {
		n.gate.SetWitness(nil)
	} else {
		n.gate.SetWitness(shadow)
		n.log.Info("shadowing", "candidate", shadow.Revision().ID())
	}
	if old := n.shadows.running.Swap(shadow); old != nil {
		n.shadows.retired.Go(old.Close)
	}
}

// Shadow returns the candidate that runs beside the live policy, or nil.
func (n *Node) Shadow() *engine.Revision {
	if running := n.shadows.running.Load(); running != nil {
		return running.Revision()
	}
	return nil
}

func (n *Node) policyMetrics() metrics.Policy {
	counts := &n.shadows.counts
	status := metrics.Policy{
		ShadowBroken: n.shadows.broken.Load(), ShadowCompared: counts.Compared.Load(),
		ShadowDisagreed: counts.Disagreed.Load(), ShadowSkipped: counts.Skipped.Load(),
	}
	if candidate := n.Shadow(); candidate != nil {
		status.Shadow = candidate.ID()
	}
	if n.bundles != nil {
		status.BundleSequence, status.BundleFailing = n.bundles.sequence.Load(), n.bundles.failing.Load()
	}
	return status
}
