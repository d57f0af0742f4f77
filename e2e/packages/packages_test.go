//go:build real

// Package packages tests the ways to install mqgate. It needs Debian's dpkg and
// systemd, root or fakeroot, and `.ci/install goreleaser syft helm`.
package packages

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	testgate.Check(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	testgate.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testgate.Check(t, os.WriteFile(path, []byte(content), 0o600))
}

// replace swaps pairs of texts, each of which must be there.
func replace(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("no %q in\n%s", pairs[i], text)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// command finds its program among the module's tools first.
func command(t *testing.T, dir string, words ...string) *exec.Cmd {
	path := "PATH=" + filepath.Join(testgate.Root(t), ".tools", "bin") + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin"
	c := exec.Command("env", append([]string{path}, words...)...)
	c.Dir = dir
	return c
}

func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	out, err := command(t, dir, words...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", words, err, out)
	}
	return string(out)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in\n%s", part, text)
		}
	}
}

// serve runs a server until the test ends, and waits until it is ready.
func serve(t *testing.T, server *exec.Cmd, admin testgate.Client) {
	t.Helper()
	server.Stderr = t.Output()
	testgate.Check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM) // Wait tells if it is gone.
		testgate.Check(t, server.Wait())
	})
	testgate.Eventually(t, "mqgate is ready", func() bool {
		reply, err := admin.Try("GET", "/readyz", "")
		return err == nil && reply.Status == 200
	})
}
