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

var errAwaitsConfig = errors.New("it was saved with a configuration that does not load, and waits for that")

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
	superseded := policy.of != latest && !latest.hasPolicy(policy.revision)
	if policy.revision != live && latest.configErr != nil && !latest.sameConfigAs(f.brokenConfig) {
		policy.revision, policy.err = live, errAwaitsConfig
	}
	if superseded { // The later files' turn follows, and reports any failure.
		if policy.revision != live {
			f.revokeFirst(policy.revision) // A rule may have gone along with its user.
		}
		f.compiling = f.startCompiling(ctx, latest)
		return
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
	set := configFiles(settings, failure)
	if settings.Bundle.Enabled() {
		set.Files = append(slices.Clip(set.Files), bundlePath(settings))
	}
	for _, dir := range []string{settings.PolicyDir, settings.ShadowPolicyDir} {
		if dir != "" {
			set.Trees = append(set.Trees, dir)
		}
	}
	return set
}

func configFiles(settings *config.Config, failure error) watch.Set {
	set := watch.Set{Files: settings.Sources.Files, Globs: settings.Sources.Globs}
	if failed, ok := errors.AsType[*config.Error](failure); ok {
		set.Files, set.Globs = slices.Concat(set.Files, failed.Sources.Files), slices.Concat(set.Globs, failed.Sources.Globs)
	}
	return set
}
