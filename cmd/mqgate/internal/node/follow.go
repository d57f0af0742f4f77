package node

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/watch"
)

const (
	unrecordedRetry = time.Second
	// compileGrace is how long a configuration waits for the policy that was saved
	// with it. Then it goes first, since it may revoke a key.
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
	)
	// A failure here comes again when the policy follows, and is reported then.
	applyConfigFirst := func() { overdue, _ = nil, n.apply(latest, n.pipeline.State().Revision) }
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
			applyConfigFirst()
		case change := <-watcher.Changes():
			if overdue != nil {
				applyConfigFirst() // The next configuration may be broken.
			}
			read := n.read()
			if !change.Current() {
				continue
			}
			watcher.Watch(watched(read.settings, read.configErr))
			if latest, overdue = read, time.After(compileGrace); compiling == nil {
				compiling = n.startCompiling(ctx, latest)
			}
		case policy := <-compiling:
			if compiling = nil; ctx.Err() != nil {
				return
			}
			if policy.of != latest {
				// The files have changed since. Their turn follows, and reports any failure.
				_ = n.activate(n.current, policy.revision)
				compiling = n.startCompiling(ctx, latest)
				continue
			}
			err := n.apply(latest, policy.revision)
			if overdue, retry = nil, nil; err != nil {
				retry = time.After(unrecordedRetry)
			}
			n.report(latest, policy, err)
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
