//go:build real

package packages

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

// release runs GoReleaser for this machine only, and without -trimpath, which would compile everything again.
func release(t *testing.T) (dist string) {
	root, dir := testgate.Root(t), t.TempDir()
	run(t, root, "goreleaser", "check")
	config := regexp.MustCompile(`targets: .*`).ReplaceAllString(read(t, root, ".goreleaser.yaml"), "targets: [linux_"+runtime.GOARCH+"]")
	dist = filepath.Join(dir, "dist")
	write(t, filepath.Join(dir, "release.yaml"), replace(t, config, "[-trimpath]", "[]")+"dist: "+dist+"\n")
	run(t, root, "goreleaser", "release", "--snapshot", "--config", filepath.Join(dir, "release.yaml"))
	return dist
}

func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s: %v, %v", pattern, paths, err)
	}
	return paths[0]
}

// scratchRoot is an empty system for dpkg to install into.
type scratchRoot string

// asRoot runs a script, in which $ROOT is the folder.
func (root scratchRoot) asRoot(t *testing.T, script string) string {
	t.Helper()
	words := []string{"ROOT=" + string(root), "sh", "-ec", `dpkg() { command dpkg --root="$ROOT" --log=/dev/null --force-script-chrootless --force-depends "$@"; }; ` + script}
	if os.Geteuid() != 0 {
		words = append([]string{words[0], "fakeroot"}, words[1:]...)
	}
	return run(t, string(root), words...)
}

func TestARelease(t *testing.T) {
	t.Parallel()
	dist, root := release(t), t.TempDir()
	binary, config := filepath.Join(root, "usr/bin/mqgate"), filepath.Join(root, "etc/mqgate/mqgate.toml")
	installed := scratchRoot(root).asRoot(t, `mkdir -p var/lib/dpkg; dpkg --install `+only(t, dist, "*.deb")+`
		user=$(grep ^mqgate: etc/passwd | cut -d: -f3,4); group=${user#*:}
		stat -c '%n %a %u:%g' etc/mqgate etc/mqgate/mqgate.toml var/lib/mqgate var/lib/mqgate-keys | sed "s/ $user$/ service/; s/ 0:$group$/ root:service/"`)
	wantIn(t, installed, "etc/mqgate 2750 root:service", "mqgate.toml 640 root:service", "lib/mqgate 700 service", "mqgate-keys 700 service")

	t.Run("has checksums and an SBOM", func(t *testing.T) {
		wantIn(t, run(t, dist, "sha256sum", "--check", "checksums.txt"), ".deb: OK", ".rpm: OK", ".tar.gz: OK", ".sbom.json: OK")
		wantIn(t, read(t, only(t, dist, "*.sbom.json")), "github.com/open-policy-agent/opa", "github.com/casbin/casbin")
		wantIn(t, run(t, dist, "tar", "tzf", only(t, dist, "*.tar.gz")), "\nmqgate\n", "completions/mqgate.zsh", "deploy/helm/mqgate/Chart.yaml")
		wantIn(t, run(t, root, binary, "--version"), "SNAPSHOT")
	})

	t.Run("serves its configuration, and lets nobody in", func(t *testing.T) {
		admin := testgate.NewClient(t, testgate.FreeAddress(t))
		testgate.Check(t, os.WriteFile(config, []byte(replace(t, read(t, config), `"/var/lib/`, `"`+root+"/var/lib/", "127.0.0.1:8181", admin.Address)), 0))
		serve(t, command(t, "/", binary, "serve", "--config", config), admin)
		if reply := admin.Get("/metrics"); reply.Status < 400 {
			t.Errorf("/metrics without a login: %d", reply.Status)
		}
		var added struct{ Password string }
		testgate.Check(t, json.Unmarshal([]byte(run(t, filepath.Dir(config), binary, "user", "add", "root", "--admin", "--tag", "monitoring", "--json")), &added))
		testgate.Eventually(t, "the new user can log in", func() bool { return admin.Basic("root", added.Password).Get("/metrics").Status == 200 })
		run(t, filepath.Dir(config), binary, "audit", "verify")
	})

	t.Run("has a unit that systemd accepts", func(t *testing.T) {
		unit := filepath.Join(t.TempDir(), "mqgate.service")
		write(t, unit, replace(t, read(t, root, "usr/lib/systemd/system/mqgate.service"), "/usr/bin/mqgate", binary))
		// An unknown setting is only a warning.
		if warnings := run(t, root, "systemd-analyze", "verify", unit); strings.Contains(warnings, "mqgate") {
			t.Error(warnings)
		}
		run(t, root, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
	})

	t.Run("completes in bash", func(t *testing.T) {
		for words, want := range map[string]string{
			"au": "audit", "-c audit.toml audit v": "verify", "audit query --si": "--since",
			"audit query --outcome ''": "allowed refused limited", "completion ''": "bash zsh fish", "serve --config ''": "", "comp": "completion",
		} {
			script := `PATH=$PWD/usr/bin; . usr/share/bash-completion/completions/mqgate
				COMP_WORDS=(mqgate ` + words + `); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _mqgate; echo "${COMPREPLY[*]}"`
			if got := strings.TrimSpace(run(t, root, "bash", "-c", script)); got != want {
				t.Errorf("mqgate %s: got %q, want %q", words, got, want)
			}
		}
	})

	t.Run("keeps the audit log through a purge", func(t *testing.T) {
		scratchRoot(root).asRoot(t, `dpkg --purge mqgate; test ! -e usr/bin/mqgate; ls var/lib/mqgate/audit/*.ndjson var/lib/mqgate-keys/audit.key`)
	})
}

func TestGoInstallServesFromAnEmptyFolder(t *testing.T) {
	t.Parallel()
	bin, dir := t.TempDir(), t.TempDir()
	run(t, testgate.Root(t), "GOBIN="+bin, "CGO_ENABLED=0", "go", "install", "./cmd/mqgate")
	binary := filepath.Join(bin, "mqgate")
	var logins struct {
		Management struct{ Name, Password string }
	}
	testgate.Check(t, json.Unmarshal([]byte(run(t, dir, binary, "init", ".", "--json")), &logins))
	admin, management := testgate.NewClient(t, testgate.FreeAddress(t)), testgate.NewClient(t, testgate.FreeAddress(t))
	write(t, filepath.Join(dir, "mqgate.toml"), replace(t, read(t, dir, "mqgate.toml"), "127.0.0.1:8181", admin.Address, "127.0.0.1:15672", management.Address))
	serve(t, command(t, dir, binary, "serve"), admin)
	management.Basic(logins.Management.Name, logins.Management.Password).Get("/api/overview").Expect(200)
}
