package node

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/watch"
	"github.com/mqgate/mqgate/engine"
)

const (
	unrecordedRetry = time.Second
	// compileGrace is how long a configuration waits for the policy that was saved
	// with it. Then what it takes away goes first.
	compileGrace = time.Second
)

// Watch starts a watcher for [Node.Follow] on the configuration at path, and
// on every file that it names.
func Watch(path string) *watch.Watcher {
	settings, err := config.Inspect(path)
	if err != nil {
		return watch.Start(watch.Set{Files: []string{path}}) // Loading it reports the fault.
	}
	return watch.Start(watched(settings, nil))
}

// Follow reloads when the watcher reports a change, and at each hang-up signal,
// until ctx ends. The watcher should date from before the configuration was read.
func (n *Node) Follow(ctx context.Context, watcher *watch.Watcher, hangups <-chan os.Signal) {
	watcher.Watch(watched(n.current, nil))
	shadows, stopShadows := n.followShadows()
	defer stopShadows()
	f := follower{Node: n, watcher: watcher, shadows: shadows}
	for {
		select {
		case <-ctx.Done():
			if f.compiling != nil {
				<-f.compiling
			}
			return
		case <-hangups:
			watcher.Prompt()
		case <-f.retry:
			watcher.Prompt()
		case <-f.overdue:
			f.revokeFirst(f.liveRevision())
		case change := <-watcher.Changes():
			f.begin(ctx, change)
		case policy := <-f.compiling:
			if f.compiling = nil; ctx.Err() != nil {
				return
			}
			f.finish(ctx, policy)
		}
	}
}

// follower brings the configuration and the policy live together: either may
// add or remove what the other makes safe.
type follower struct {
	*Node
	watcher *watch.Watcher
	shadows func(shadowFiles)

	latest         *candidate
	compiling      <-chan compiled // nil unless one is under way
	overdue, retry <-chan time.Time
	// brokenConfig and brokenPolicy had that fault with no edit of the other part
	// waiting. While the broken part stays as it was then, it holds up nothing.
	brokenConfig, brokenPolicy *candidate
}

var errAwaitsConfig = errors.New("it waits until the configuration loads")

func (f *follower) begin(ctx context.Context, change watch.Change) {
	read := f.read()
	if read.configErr != nil && f.overdue != nil {
		f.revokeFirst(f.liveRevision()) // Or the broken configuration would undo that.
		read = f.read()
	}
	if !change.Current() {
		return
	}
	f.watcher.Watch(watched(read.settings, read.configErr))
	if f.overdue == nil {
		f.overdue = time.After(compileGrace)
	}
	if f.latest = read; f.compiling == nil {
		f.compiling = f.startCompiling(ctx, read)
	}
}

func (f *follower) finish(ctx context.Context, policy compiled) {
	latest, live := f.latest, f.liveRevision()
	if policy.of != latest && !latest.hasPolicy(policy.revision) {
		// The files have changed since. Their turn follows, and reports any failure. So that a
		// stream of edits cannot starve the policy, it goes live if the users it dropped rules for are gone.
		revoked := policy.of.narrowed != nil || latest.sameConfigAs(policy.of)
		if policy.revision != live && revoked && !f.holdsUpPolicy(policy.of) && !f.holdsUpPolicy(latest) {
			f.revokeFirst(policy.revision)
		}
		f.compiling = f.startCompiling(ctx, latest)
		return
	}
	if policy.revision != live && f.holdsUpPolicy(latest) {
		policy.revision, policy.err = live, errAwaitsConfig
	}
	apply := f.applyRevocations
	if latest.hasPolicy(policy.revision) {
		apply, policy.err = f.apply, nil
	} else if latest.samePolicyAs(f.brokenPolicy) {
		apply = f.apply
	}
	err := apply(latest, policy.revision)
	if f.overdue, f.retry = nil, nil; err != nil {
		f.retry = time.After(unrecordedRetry)
	}
	f.noteFaults(policy.err)
	f.report(latest, policy, err)
	f.shadows(latest.shadow)
}

func (f *follower) holdsUpPolicy(c *candidate) bool {
	return c.configErr != nil && !c.sameConfigAs(f.brokenConfig)
}

// revokeFirst leaves a failure for the policy to report, which meets it again.
func (f *follower) revokeFirst(revision *engine.Revision) {
	f.overdue, _ = nil, f.applyRevocations(f.latest, revision)
}

func (f *follower) noteFaults(policyErr error) {
	switch configErr := f.latest.configErr; {
	case configErr == nil && policyErr == nil:
		f.brokenConfig, f.brokenPolicy = nil, nil
	case policyErr == nil:
		f.brokenConfig, f.brokenPolicy = f.latest, nil
	case configErr == nil && f.current == f.latest.settings:
		f.brokenConfig, f.brokenPolicy = nil, f.latest
	}
}

// watched is every file of a configuration and its policies, and of a later one that failed to load.
func watched(settings *config.Config, failure error) watch.Set {
	set, policy := configSources(settings, failure), policySources(settings)
	set.Files, set.Trees = slices.Concat(set.Files, policy.Files), policy.Trees
	if settings.ShadowPolicyDir != "" {
		set.Trees = append(set.Trees, settings.ShadowPolicyDir)
	}
	return set
}

func policySources(settings *config.Config) (set watch.Set) {
	if settings.Bundle.Enabled() {
		set.Files = []string{bundlePath(settings)}
	}
	if settings.PolicyDir != "" {
		set.Trees = []string{settings.PolicyDir}
	}
	return set
}

func configSources(settings *config.Config, failure error) watch.Set {
	set := watch.Set{Files: settings.Sources.Files, Globs: settings.Sources.Globs}
	if failed, ok := errors.AsType[*config.Error](failure); ok {
		set.Files, set.Globs = slices.Concat(set.Files, failed.Sources.Files), slices.Concat(set.Globs, failed.Sources.Globs)
	}
	return set
}
