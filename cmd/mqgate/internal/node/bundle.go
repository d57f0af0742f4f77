package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/bundle"
)

const (
	fetchTimeout = time.Minute
	// startTimeout is how long a start waits for a newer bundle than the one it has.
	startTimeout = 5 * time.Second
)

// PolicyFiles reads the policy that a configuration names: a folder, or the last good bundle.
func PolicyFiles(settings *config.Config) (engine.Files, error) {
	if !settings.Bundle.Enabled() {
		return engine.ReadFiles(settings.PolicyDir)
	}
	kept, _, err := keptBundle(settings)
	if err != nil {
		return nil, err
	}
	return kept.Files, nil
}

// bundlePoller keeps the newest good bundle in the data folder.
type bundlePoller struct {
	settings *config.Config
	// check says whether a policy could go live.
	check func(*engine.Revision) error
	// kept is nil before the first good bundle, and etag that of its reply.
	kept *bundle.Bundle
	etag string
	// unarchived is the kept bundle's file, until the audit log has it.
	unarchived []byte

	sequence atomic.Int64
	failing  atomic.Bool
}

// startBundle gets the bundle to start from, if the policy comes as one.
func (n *Node) startBundle(ctx context.Context) error {
	if !n.settings.Bundle.Enabled() {
		return nil
	}
	n.bundles = &bundlePoller{settings: n.settings, check: func(revision *engine.Revision) error {
		return CheckRoutes(n.settings, revision)
	}}
	if err := n.restoreBundle(ctx); err != nil {
		return fmt.Errorf("looking for the last bundle in the audit log: %w", err)
	}
	timeout := fetchTimeout
	kept, packed, keptErr := keptBundle(n.settings)
	if keptErr == nil {
		n.bundles.keep(kept, packed)
		timeout = startTimeout
	}
	err := n.bundles.poll(ctx, timeout)
	if err != nil && keptErr != nil {
		return errors.Join(keptErr, err)
	}
	if err != nil {
		n.log.Error("starting from the last good bundle", "sequence", kept.Sequence, "error", err)
	}
	return nil
}

// followBundle polls until the node stops.
func (n *Node) followBundle(ctx context.Context) {
	if n.bundles == nil {
		return
	}
	n.bundles.check = n.pipeline.Check
	n.bundles.archive(n.audit)
	ctx, stop := context.WithCancel(ctx)
	var polling sync.WaitGroup
	n.onStop(func() error { stop(); polling.Wait(); return nil })
	polling.Go(func() {
		for logged := ""; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(n.settings.Bundle.Interval):
			}
			err := n.bundles.poll(ctx, fetchTimeout)
			if n.bundles.archive(n.audit); err == nil {
				logged = ""
			} else if err.Error() != logged && ctx.Err() == nil {
				logged = err.Error()
				n.log.Error("no new bundle was taken, and the last good one stays", "sequence", n.bundles.sequence.Load(), "error", err)
			}
		}
	})
}

// keepBundleSettings keeps a reload from changing where the policy comes from.
func (n *Node) keepBundleSettings(settings *config.Config) {
	if !reflect.DeepEqual(settings.Bundle, n.settings.Bundle) || n.bundles != nil && settings.DataDir != n.settings.DataDir {
		n.log.Warn("only a restart changes where the policy's bundle comes from")
		settings.Bundle, settings.DataDir, settings.PolicyDir = n.settings.Bundle, n.settings.DataDir, n.current.PolicyDir
	}
}

func (p *bundlePoller) keep(good *bundle.Bundle, packed []byte) {
	p.kept, p.unarchived = good, packed
	p.sequence.Store(good.Sequence)
}

func (p *bundlePoller) poll(ctx context.Context, timeout time.Duration) error {
	packed, etag, err := p.fetch(ctx, timeout)
	if err != nil {
		err = fmt.Errorf("fetching the bundle: %w", err)
	} else if packed != nil {
		err = p.take(ctx, packed)
	}
	if p.failing.Store(err != nil); err == nil {
		p.etag = etag
	}
	return err
}

// fetch returns no bundle if the server's is still the kept one.
func (p *bundlePoller) fetch(ctx context.Context, timeout time.Duration) (packed []byte, etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.settings.Bundle.URL.Reveal(), nil)
	if err != nil {
		return nil, "", withoutURL(err)
	}
	request.Close = true
	request.Header.Set("Accept-Encoding", "identity") // Some servers call the bundle's own gzip an encoding.
	if p.etag != "" {
		request.Header.Set("If-None-Match", p.etag)
	}
	if token := p.settings.Bundle.Token; token.IsSet() {
		request.Header.Set("Authorization", "Bearer "+token.Reveal())
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, "", withoutURL(err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotModified && p.etag != "":
		return nil, p.etag, nil
	case response.StatusCode != http.StatusOK:
		return nil, "", fmt.Errorf("the server answered %d", response.StatusCode)
	case response.ContentLength > bundle.MaxBytes:
		return nil, "", bundle.ErrTooLarge
	}
	packed, err = io.ReadAll(io.LimitReader(response.Body, bundle.MaxBytes+1))
	return packed, response.Header.Get("ETag"), err
}

// withoutURL keeps a signed URL out of the log.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// take keeps a bundle if it is signed, newer and fit to go live.
func (p *bundlePoller) take(ctx context.Context, packed []byte) error {
	offered, err := openBundle(p.settings, packed)
	switch {
	case err != nil:
		return err
	case p.kept == nil || offered.Sequence > p.kept.Sequence:
	case offered.Sequence < p.kept.Sequence:
		return fmt.Errorf("the bundle is older than the one in use: its sequence is %d, not above %d", offered.Sequence, p.kept.Sequence)
	case !maps.Equal(offered.Files, p.kept.Files):
		return fmt.Errorf("the bundle differs from the one in use, but has the same sequence, %d", offered.Sequence)
	default:
		if _, _, err := keptBundle(p.settings); err == nil {
			return nil
		}
	}
	revision, err := engine.Load(ctx, offered.Files, PolicyOptions(p.settings))
	if err == nil {
		err = p.check(revision)
	}
	if err != nil {
		return fmt.Errorf("the bundle's policy does not load: %w", err)
	}
	if err := writeBundle(p.settings, packed); err != nil {
		return err
	}
	p.keep(offered, packed)
	return nil
}
