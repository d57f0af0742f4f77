package watch

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// folder is a scratch folder with a watcher on a file, a glob and a tree in it.
type folder struct {
	*testing.T
	*Watcher
	dir string
}

func newFolder(t *testing.T) *folder {
	t.Parallel()
	f := &folder{T: t, dir: t.TempDir()}
	f.write("main.toml", "1")
	f.write("policy/a.rego", "1")
	return f
}

func (f *folder) start() *folder {
	f.Watcher = Start(Set{Files: []string{f.at("main.toml")}, Globs: []string{f.at("tenants/*.toml")}, Trees: []string{f.at("policy")}})
	f.Cleanup(f.Close)
	return f
}

func (f *folder) at(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *folder) write(name, content string) {
	f.must(os.MkdirAll(filepath.Dir(f.at(name)), 0o700))
	f.must(os.WriteFile(f.at(name), []byte(content), 0o600))
}

func (f *folder) replace(name, content string) {
	f.write(".draft", content)
	f.must(os.Rename(f.at(".draft"), f.at(name)))
}

// settled waits for a signal about the files as they are now.
func (f *folder) settled() Change {
	f.Helper()
	for deadline := time.After(20 * time.Second); ; {
		select {
		case change := <-f.Changes():
			if change.Current() {
				return change
			}
		case <-deadline:
			f.Fatal("no signal")
		}
	}
}

func (f *folder) silent() {
	f.Helper()
	select {
	case <-f.Changes():
		f.Fatal("a signal came")
	case <-time.After(pollEvery + 2*quietFor):
	}
}

func TestEachKindOfChangeIsSignalled(t *testing.T) {
	for name, change := range map[string]func(*folder){
		"in place":      func(f *folder) { f.write("main.toml", "22") },
		"by rename":     func(f *folder) { f.replace("main.toml", "2") },
		"removed":       func(f *folder) { f.must(os.Remove(f.at("policy/a.rego"))) },
		"mode":          func(f *folder) { f.must(os.Chmod(f.at("main.toml"), 0o400)) },
		"glob's folder": func(f *folder) { f.write("tenants/acme.toml", "1") },
		"new subfolder": func(f *folder) { f.write("policy/team/deep/b.rego", "1") },
		"tree replaced": func(f *folder) {
			f.must(os.Rename(f.at("policy"), f.at("old")))
			f.write("policy/a.rego", "2")
		},
		"set widened": func(f *folder) {
			f.write("secret", "1")
			f.Watch(Set{Files: []string{f.at("main.toml"), f.at("secret")}, Trees: []string{f.at("policy")}})
			f.settled()
			f.write("secret", "22")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t).start()
			change(f)
			f.settled()
		})
	}
}

func TestEveryConfigMapSwapIsSignalled(t *testing.T) {
	f := newFolder(t)
	swap := func(version int) {
		data := "..v" + strconv.Itoa(version)
		f.write("policy/"+data+"/routes/data.yaml", strconv.Itoa(version))
		f.must(os.Symlink(data, f.at("policy/..data_tmp")))
		f.must(os.Rename(f.at("policy/..data_tmp"), f.at("policy/..data")))
		f.must(os.RemoveAll(f.at("policy/..v" + strconv.Itoa(version-1))))
	}
	swap(1)
	f.must(os.Symlink("..data/routes", f.at("policy/routes")))
	f.start()
	for version := 2; version <= 3; version++ {
		swap(version)
		f.settled()
	}
}

func TestNeighboursAreNoChange(t *testing.T) {
	f := newFolder(t)
	f.must(os.Symlink(".", f.at("policy/loop")))
	f.start()
	for _, name := range []string{"server.log", "policy/.a.rego.swp", "policy/.git/HEAD", "tenants/.#acme.toml", "tenants/acme.toml~"} {
		f.write(name, "1")
	}
	f.silent()
}

func TestAnOpenFileIsNotSignalled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only inotify tells that a file is still open")
	}
	f := newFolder(t).start()
	writer, err := os.Create(f.at("main.toml"))
	f.must(err)
	_, err = writer.WriteString("the first half")
	f.must(err)
	f.silent()
	f.must(writer.Close())
	f.settled()
}

func TestAChangeWhileReadingIsNoticed(t *testing.T) {
	f := newFolder(t).start()
	f.write("main.toml", "22")
	change := f.settled()
	f.must(os.Rename(f.at("policy/a.rego"), f.at("aside")))
	if change.Current() {
		t.Error("the signal is still current")
	}
	// Although all is then as it was, the dropped reload is still owed.
	f.must(os.Rename(f.at("aside"), f.at("policy/a.rego")))
	f.settled()
}

func TestSteadyEditsDoNotHoldBackTheSignal(t *testing.T) {
	f := newFolder(t).start()
	for i := range 400 {
		f.replace("main.toml", strconv.Itoa(i))
		select {
		case <-f.Changes():
			return
		case <-time.After(tick / 2):
		}
	}
	t.Error("no signal")
}
