package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/watch"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
)

// reloader is the part of a node that changes while it runs.
type reloader struct {
	// current is the last configuration that went live, or the part of it that did. Only Follow changes it.
	current *config.Config
	status  atomic.Pointer[ReloadStatus]
	// onActivate are told of each state after it has gone live, the first too.
	onActivate []func(*engine.State)
}

// ReloadStatus is how the reloads have gone.
type ReloadStatus struct {
	// At is the time of the last one, or of the start.
	At time.Time
	// Config and Policy are why the files, as they are now, are not live.
	Config, Policy error
	Failures       uint64
}

// ReloadStatus returns how the reloads have gone.
func (n *Node) ReloadStatus() ReloadStatus {
	if status := n.status.Load(); status != nil {
		return *status
	}
	return ReloadStatus{}
}

func (n *Node) liveRevision() *engine.Revision { return n.pipeline.State().Revision }

// LoadPolicy loads the policy that a configuration names.
func LoadPolicy(ctx context.Context, settings *config.Config) (*engine.Revision, error) {
	files, err := PolicyFiles(settings)
	if err != nil {
		return nil, err
	}
	return engine.Load(ctx, files, PolicyOptions(settings))
}

// candidate is what a reload has read. Settings that failed are the live ones, with their error.
type candidate struct {
	settings    *config.Config
	credentials credentials
	configErr   error
	configStamp watch.Stamp
	files       engine.Files
	filesErr    error
	// filesStamp stands for the files that a filesErr kept from being read.
	filesStamp watch.Stamp
	shadow     shadowFiles
	// narrowed is the part that may go live without the policy, once that was needed.
	narrowed *candidate
}

// hasPolicy reports whether a revision is that of the candidate's files.
func (c *candidate) hasPolicy(revision *engine.Revision) bool {
	return c.filesErr == nil && revision.ID() == c.files.RevisionID(PolicyOptions(c.settings))
}

func (c *candidate) sameConfigAs(other *candidate) bool {
	return other != nil && c.configStamp.Equal(other.configStamp)
}

func (c *candidate) samePolicyAs(other *candidate) bool {
	return other != nil && c.filesStamp.Equal(other.filesStamp) &&
		c.files.RevisionID(PolicyOptions(c.settings)) == other.files.RevisionID(PolicyOptions(other.settings))
}

// compiled is a candidate's policy or, with an error, the live one.
type compiled struct {
	of       *candidate
	revision *engine.Revision
	err      error
}

// read reads the configuration and the policy's files. Each is read
// whatever the other is, so that a broken rule never holds up the revocation of a key.
func (n *Node) read() *candidate {
	c := new(candidate)
	if c.settings, c.configErr = n.current.Reload(); c.configErr == nil {
		c.credentials, c.configErr = readCredentials(c.settings)
	}
	if c.configErr == nil {
		n.keepBundleSettings(c.settings)
		c.configErr = errors.Join(n.keepLoginMode(c.settings), n.settings.CheckLogins(c.settings))
	}
	if c.configErr != nil {
		c.settings = n.current
	}
	c.configStamp = watch.StampOf(configSources(c.settings, c.configErr))
	if c.files, c.filesErr = PolicyFiles(c.settings); c.filesErr != nil {
		c.filesStamp = watch.StampOf(policySources(c.settings))
	}
	c.shadow = readShadow(c.settings)
	return c
}

// startCompiling does the slow part of a reload aside. It reads no file, so edits may go on meanwhile.
func (n *Node) startCompiling(ctx context.Context, c *candidate) <-chan compiled {
	done := make(chan compiled, 1)
	go func() { done <- n.compile(ctx, c) }()
	return done
}

func (n *Node) compile(ctx context.Context, c *candidate) compiled {
	live, options := n.liveRevision(), PolicyOptions(c.settings)
	if c.filesErr != nil || c.hasPolicy(live) {
		return compiled{c, live, c.filesErr}
	}
	revision, err := engine.Load(ctx, c.files, options)
	if err == nil {
		err = n.pipeline.Check(revision)
	}
	if err != nil {
		return compiled{c, live, err}
	}
	return compiled{c, revision, nil}
}

// apply makes a candidate's settings live with a revision. An error means that
// the change could not be put on record, and is worth trying again as it is.
func (n *Node) apply(c *candidate, revision *engine.Revision) error {
	applied := n.current == c.settings
	if err := n.activate(c.settings, revision); err != nil || applied {
		return err
	}
	c.configErr = n.logins.Configure(c.credentials.tokens)
	if c.settings.TLS.Mode == n.settings.TLS.Mode { // Only a restart changes the mode.
		n.setTLS(c.credentials.tls)
	}
	if changed := needingRestart(n.settings, c.settings); len(changed) > 0 {
		n.log.Warn("some changed settings take effect only after a restart", "settings", changed)
	}
	return nil
}

// report ends a reload, with the error of [Node.apply].
func (n *Node) report(c *candidate, policy compiled, unrecorded error) {
	if unrecorded != nil {
		n.log.Error("the reload could not be recorded, and nothing changes until it can", "error", unrecorded)
	}
	if c.configErr != nil {
		n.log.Error("the configuration did not reload, and the last good one stays", "error", c.configErr)
	}
	if policy.err != nil {
		n.log.Error("the policy did not reload, and the last good revision stays", "revision", policy.revision.ID(), "error", policy.err)
	}
	status := ReloadStatus{At: time.Now(), Config: errors.Join(c.configErr, unrecorded), Policy: policy.err, Failures: n.ReloadStatus().Failures}
	if status.Config == nil && n.current != c.settings {
		status.Config = errAwaitsPolicy
		n.log.Error("the configuration reloaded only in part", "error", status.Config)
	}
	if status.Config != nil || status.Policy != nil {
		status.Failures++
	}
	n.status.Store(&status)
}

func (n *Node) setTLS(security *tls.Config) {
	for _, s := range n.services {
		if s.listener != nil {
			s.listener.SetTLS(security)
		}
	}
}

// keepLoginMode keeps a reload from opening the management listener wider:
// removing the last user locks everyone out.
func (n *Node) keepLoginMode(settings *config.Config) (err error) {
	live, contents := n.current.Directory.ManagementLogin, settings.Directory.Contents
	if identity.NarrowerLogin(contents.ManagementLogin, live) != contents.ManagementLogin {
		n.log.Warn("only a restart widens the management listener's login mode", "mode", live, "configured", contents.ManagementLogin)
		contents.ManagementLogin = live
		settings.Directory, err = identity.NewDirectory(contents)
	}
	return err
}

func (n *Node) activate(settings *config.Config, revision *engine.Revision) error {
	if n.current == settings && n.liveRevision() == revision {
		return nil
	}
	state := engine.NewState(revision, settings.Directory)
	if err := n.pipeline.Activate(state); err != nil {
		return err
	}
	if n.current != settings {
		for _, warning := range settings.Warnings {
			n.log.Warn("check the configuration", "warning", warning)
		}
	}
	n.current = settings
	for _, notify := range n.onActivate {
		notify(state)
	}
	n.log.Info("live", "revision", revision.ID(), "directory", settings.Directory.Version())
	return nil
}

// needingRestart names the sections that differ in more than a reload takes up.
func needingRestart(started, now *config.Config) []string {
	fixed := func(c config.Config) reflect.Value {
		c.PolicyDir, c.ShadowPolicyDir, c.Grants, c.TLS = "", "", false, config.TLS{Mode: c.TLS.Mode}
		c.Admin.Token, c.Management.Token, c.Gateway.Token = nil, nil, nil
		c.Directory, c.Sources, c.Warnings = nil, config.Sources{}, nil
		return reflect.ValueOf(c)
	}
	before, after := fixed(*started), fixed(*now)
	var changed []string
	for i := range before.NumField() {
		if !reflect.DeepEqual(before.Field(i).Interface(), after.Field(i).Interface()) {
			field := before.Type().Field(i)
			changed = append(changed, cmp.Or(field.Tag.Get("key"), "["+strings.ToLower(field.Name)+"]"))
		}
	}
	return changed
}
