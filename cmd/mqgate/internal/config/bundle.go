package config

import (
	"net/url"
	"time"
)

// Bundle is where the policy comes from instead of a folder.
type Bundle struct {
	URL Secret
	// Token is sent as a bearer token, if set.
	Token Secret
	// PublicKey is the file of the keys that may sign bundles.
	PublicKey string
	Interval  time.Duration
}

// Enabled reports whether the policy comes as a bundle.
func (b Bundle) Enabled() bool { return b.URL.IsSet() }

func readBundle(top *section) Bundle {
	s := top.section("bundle")
	defer s.close()
	bundle := Bundle{
		URL: s.secretURL("url", "https", "http"), Token: s.secret("token"),
		PublicKey: s.path("public_key", ""), Interval: s.duration("interval", 30*time.Second, 100*time.Millisecond),
	}
	if s.table == nil {
		return Bundle{}
	}
	if s.require("public_key"); !bundle.Enabled() {
		s.require("url")
	}
	if top.has("policy_dir") {
		top.fail("policy_dir", "[bundle] is set too: keep one of them")
	}
	if at, err := url.Parse(bundle.URL.Reveal()); err == nil && at.Scheme == "http" && !isLoopback(at.Hostname()) && (bundle.Token.IsSet() || at.User != nil) {
		s.fail("url", "over plain http anyone on the way could read the credential: use https")
	}
	return bundle
}
