package config

import (
	"strings"
	"testing"

	"github.com/mqgate/mqgate/domain/identity"
)

// wider names something that a cut file allows and the whole one does not.
func wider(whole, cut *Config) string {
	for _, user := range cut.Directory.Users {
		if was := whole.Directory.User(user.Name); was.Scoped && !user.Scoped {
			return "vhosts of " + user.Name
		} else if must(user.PatternFor(identity.Read, "payroll").Matches("q")) && !must(was.PatternFor(identity.Read, "payroll").Matches("q")) {
			return "patterns of " + user.Name
		}
	}
	for _, tenant := range cut.Directory.Tenants {
		if tenant.Status != whole.Directory.Tenant(tenant.Name).Status {
			return "status"
		}
	}
	for _, key := range cut.Directory.Keys {
		if was := whole.Directory.Key(key.SHA256).Expires; !was.IsZero() && (key.Expires.IsZero() || key.Expires.After(was)) {
			return "expiry"
		}
	}
	for i, plan := range cut.Directory.Plans {
		if plan.MaxBatchItems > whole.Directory.Plans[i].MaxBatchItems {
			return "limits"
		}
	}
	if cut.PolicyDir != whole.PolicyDir {
		return "policy"
	}
	return ""
}

func TestNoCutWidensAccessOnReload(t *testing.T) {
	text := read("testdata/full.toml")
	whole := must(loadText(text, nil))
	for size := range len(text) {
		if cut, err := loadText(text[:size], whole); err == nil && wider(whole, cut) != "" {
			t.Errorf("cut after %q: wider %s", text[max(size-30, 0):size], wider(whole, cut))
		}
	}
}

func TestReloadTakesRemovalsThatAreMeant(t *testing.T) {
	text := read("testdata/full.toml")
	inFolder(t, mainFile, text)
	whole := must(Load(mainFile))
	withoutExpiry := text[:strings.LastIndex(text, "expires")]
	for edited, refused := range map[string]bool{
		text[:strings.LastIndex(text, "[[keys]]")]: false,
		withoutExpiry + "# for good\n":             false,
		withoutExpiry:                              true,
	} {
		write(t, mainFile, edited)
		if _, err := whole.Reload(); (err != nil) != refused {
			t.Errorf("ending in %q: got %v", edited[len(edited)-30:], err)
		}
	}
}

func TestAReloadGivesNoLoginsToAPlainListener(t *testing.T) {
	const exposed, local = "[admin]\nlisten = '0.0.0.0:8181'\n", "[admin]\nlisten = '127.0.0.1:8181'\n"
	withLogin := must(loadText(local+"[[admin.users]]\nname = 'root'\npassword = 'secret'\n", nil))
	for started, refused := range map[string]bool{exposed: true, local: false, "behind_tls_proxy = true\n" + exposed: false} {
		running := must(loadText(started, nil))
		if err := running.CheckLogins(withLogin); (err != nil) != refused || running.CheckLogins(running) != nil {
			t.Errorf("started with %q: got %v", started, err)
		}
	}
}
