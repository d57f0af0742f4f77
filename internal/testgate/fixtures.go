package testgate

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/policies"
)

// ProjectFile returns a file of the module, such as "docs/audit.md".
func ProjectFile(t testing.TB, name string) string {
	t.Helper()
	return string(Must(os.ReadFile(filepath.Join(Root(t), filepath.FromSlash(name))))(t))
}

// Policy returns the shipped policy as the folder "policies", for a
// configuration with policy_dir = "policies". Later files replace its own.
func Policy(t testing.TB) Files {
	t.Helper()
	files := Files{}
	Check(t, fs.WalkDir(policies.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files["policies/"+path] = string(Must(fs.ReadFile(policies.Files, path))(t))
		}
		return err
	}))
	return files
}

// BarePolicy is [Policy] without its Rego tests. It loads sooner, and its rules may be rewritten.
func BarePolicy(t testing.TB) Files {
	t.Helper()
	files := Policy(t)
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "_test.rego") })
	return files
}

// StartQueen runs the stand-in for Queen MQ until the test ends.
func StartQueen(t testing.TB) *standin.Broker {
	t.Helper()
	broker := Must(standin.Start("127.0.0.1:0"))(t)
	t.Cleanup(broker.Close)
	return broker
}

// OneReader returns the sections of a gateway with the tenant acme, whose one
// key is named acme-reader and may consume.
func OneReader(upstream, key string) string {
	return fmt.Sprintf(`
		[gateway]
		enable = true
		upstream = %q
		[plans.pro]
		[[tenants]]
		name = "acme"
		id = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"
		plan = "pro"
		[[keys]]
		name = "acme-reader"
		tenant = "acme"
		sha256 = %q
		scopes = ["consume"]
		`, upstream, KeyHash(key))
}

// PolicyIn returns the shipped policy as another folder.
func PolicyIn(t testing.TB, dir string) Files {
	files := Files{}
	for name, text := range Policy(t) {
		files[dir+strings.TrimPrefix(name, "policies")] = text
	}
	return files
}
