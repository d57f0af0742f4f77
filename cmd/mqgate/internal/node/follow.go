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

const unrecordedRetry = time.Second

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
	var retry <-chan time.Time
	for {
		settled := func() bool { return true }
		select {
		case <-ctx.Done():
			return
		case change := <-watcher.Changes():
			settled = change.Current
		case <-hangups:
		case <-retry:
		}
		read := n.read()
		if !settled() {
			continue
		}
		if n.compile(ctx, read); ctx.Err() != nil {
			return
		}
		if retry = nil; n.apply(read) != nil {
			retry = time.After(unrecordedRetry)
		}
		watcher.Watch(watched(read.settings, read.configErr))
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
