package node

import (
	"errors"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server/authn"
)

var errAwaitsPolicy = errors.New("what the configuration adds or changes waits until the policy loads")

// applyRevocations is [Node.apply] with a revision other than the candidate's own.
// What the candidate adds stays out, since the rule that restricts it may be missing.
func (n *Node) applyRevocations(c *candidate, revision *engine.Revision) (err error) {
	if c.narrowed == nil {
		if c.narrowed, err = narrow(n.current, c); err != nil {
			return err
		}
	}
	err = n.apply(c.narrowed, revision)
	c.configErr = c.narrowed.configErr
	return err
}

// narrow returns the part of a candidate that lets nobody new in, which may be c itself.
func narrow(live *config.Config, c *candidate) (_ *candidate, err error) {
	part, settings := *c, *c.settings
	if settings.Directory, err = live.Directory.NarrowedBy(c.settings.Directory); err != nil {
		return nil, err
	}
	whole := settings.Directory == c.settings.Directory
	// A section's keys may change, as a password may, but not whom its tokens stand for.
	withhold := func(old *config.Token, section **config.Token, options **authn.TokenOptions) {
		if next := *section; next != nil && (old == nil || old.Issuer != next.Issuer || old.Audience != next.Audience ||
			old.GroupsClaim != next.GroupsClaim || old.TagsClaim != next.TagsClaim) {
			*section, *options, whole = nil, nil, false
		}
	}
	tokens := &part.credentials.tokens
	withhold(live.Management.Token, &settings.Management.Token, &tokens.Management)
	withhold(live.Gateway.Token, &settings.Gateway.Token, &tokens.Gateway)
	withhold(live.Admin.Token, &settings.Admin.Token, &tokens.Admin)
	if whole {
		return c, nil
	}
	part.settings = &settings
	return &part, nil
}
