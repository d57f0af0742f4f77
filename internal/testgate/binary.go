package testgate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Root returns the folder of the module.
func Root(t testing.TB) string {
	t.Helper()
	return Must(moduleRoot())(t)
}

// Binary returns the path of mqgate, built with the race detector if the test is.
func Binary(t testing.TB) string {
	t.Helper()
	return Must(build())(t)
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	modFile, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(modFile))), err
})

// build links into one place for all test packages. They take turns, and all
// but the first find the binary up to date.
var build = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	dir, race := filepath.Join(root, "bin", "test"), "-race=false"
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, race = dir+"-race", "-race"
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := errors.Join(os.MkdirAll(dir, 0o700), lock.Lock()); err != nil {
		return "", err
	}
	defer lock.Close()

	binary := filepath.Join(dir, "mqgate")
	command := exec.Command("go", "build", race, "-pgo=off", "-buildvcs=false", "-o", binary, "./cmd/mqgate")
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building mqgate: %w\n%s", err, output)
	}
	// go test keeps a result until something changes that the test has looked at.
	for _, sources := range []string{"adapters", "cmd", "domain", "engine", "internal", "policies", "server"} {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(root, sources), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return binary, err
})
