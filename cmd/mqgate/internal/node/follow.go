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
	var (
		latest         *candidate
		compiling      <-chan compiled // nil unless one is under way
		overdue, retry <-chan time.Time
		// standing is the policy's fault as last reported, unless a configuration waits for it.
		standing error
	)
	shadows, stopShadows := n.followShadows()
	defer stopShadows()
	// A failure here comes again when the policy follows, and is reported then.
	revokeFirst := func(revision *engine.Revision) { overdue, _ = nil, n.applyRevocations(latest, revision) }
	for {
		select {
		case <-ctx.Done():
			if compiling != nil {
				<-compiling
			}
			return
		case <-hangups:
			watcher.Prompt()
		case <-retry:
			watcher.Prompt()
		case <-overdue:
			revokeFirst(n.pipeline.State().Revision)
		case change := <-watcher.Changes():
			read := n.read()
			if read.configErr != nil && overdue != nil {
				revokeFirst(n.pipeline.State().Revision) // Or the broken configuration would undo that.
				read = n.read()
			}
			if !change.Current() {
				continue
			}
			watcher.Watch(watched(read.settings, read.configErr))
			if overdue == nil {
				overdue = time.After(compileGrace)
			}
			if latest = read; compiling == nil {
				compiling = n.startCompiling(ctx, latest)
			}
		case policy := <-compiling:
			if compiling = nil; ctx.Err() != nil {
				return
			}
			if policy.of != latest && !latest.hasPolicy(policy.revision) {
				// The files have changed since. Their turn follows, and reports any failure.
				if policy.revision != n.pipeline.State().Revision {
					revokeFirst(policy.revision) // A rule may have gone along with its user.
				}
				compiling = n.startCompiling(ctx, latest)
				continue
			}
			apply := n.applyRevocations
			if latest.hasPolicy(policy.revision) {
				apply, policy.err = n.apply, nil
			} else if standing != nil && policy.err != nil && standing.Error() == policy.err.Error() {
				apply = n.apply // This edit was not saved with the broken rule.
			}
			err := apply(latest, policy.revision)
			if policy.err == nil || latest.configErr == nil && n.current == latest.settings {
				standing = policy.err
			} else if latest.configErr == nil {
				standing = nil
			}
			if overdue, retry = nil, nil; err != nil {
				retry = time.After(unrecordedRetry)
			}
			n.report(latest, policy, err)
			shadows(latest.shadow)
		}
	}
}

// watched is every file of a configuration, and of a later one that failed to load.
func watched(settings *config.Config, failure error) watch.Set {
	set := watch.Set{Files: settings.Sources.Files, Globs: settings.Sources.Globs}
	if failed, ok := errors.AsType[*config.Error](failure); ok {
		set.Files, set.Globs = slices.Concat(set.Files, failed.Sources.Files), slices.Concat(set.Globs, failed.Sources.Globs)
	}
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
