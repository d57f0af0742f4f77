package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func edit(t *testing.T, change func(*Editor) (string, error)) error {
	editor, err := OpenEditor(t.Context(), mainFile)
	if err != nil {
		return err
	}
	defer editor.Close()
	_, err = change(editor)
	return err
}

func addKey(name string) func(*Editor) (string, error) {
	return func(e *Editor) (string, error) {
		return e.AddKey("", NewKey{Name: name, Tenant: "t", Scopes: []string{"read"}, SHA256: sha256.Sum256([]byte(name)), Expires: time.Unix(4e9, 0)})
	}
}

func TestAddingAndRemovingRestoresEveryByte(t *testing.T) {
	for name, as := range savedAs {
		before := asWindowsSaves(as, "# für alle\n"+aTenant+"# the end\n")
		inFolder(t, mainFile, before)
		if err := edit(t, addKey("zoë")); err != nil {
			t.Fatal(err)
		}
		text := must(as.NewDecoder().String(read(mainFile)))
		if !strings.HasPrefix(read(mainFile), before) || !strings.Contains(text, "zoë") || strings.Count(text, "\n") != strings.Count(text, "\r\n") {
			t.Errorf("%s: %q", name, text)
		}
		if err := edit(t, func(e *Editor) (string, error) { return e.RemoveKey("zoë") }); err != nil || read(mainFile) != before {
			t.Errorf("%s: %v: %q", name, err, read(mainFile))
		}
	}
}

func TestAnEditKeepsLinkAndMode(t *testing.T) {
	inFolder(t, "real/config", aTenant)
	must(0, os.Chmod("real/config", 0o640))
	must(0, os.Symlink("real/config", mainFile))
	must(0, edit(t, addKey("k")))
	if must(os.Readlink(mainFile)) != "real/config" || must(os.Stat(mainFile)).Mode() != 0o640 || !strings.Contains(read("real/config"), "[[keys]]") {
		t.Error("the link or the mode is gone")
	}
	if left := must(os.ReadDir("real")); len(left) != 2 {
		t.Errorf("want the file and its lock, got %v", left)
	}
}

func TestEditsAtOnceAllArrive(t *testing.T) {
	const editors = 12
	inFolder(t, mainFile, aTenant)
	var running sync.WaitGroup
	for i := range editors {
		running.Go(func() {
			if err := edit(t, addKey(fmt.Sprint("k", i))); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if got := len(must(Load(mainFile)).Directory.Keys); got != editors {
		t.Errorf("%d keys", got)
	}
}

func TestAHandEditMeanwhileIsNotLost(t *testing.T) {
	inFolder(t, mainFile, aTenant)
	err := edit(t, func(e *Editor) (string, error) {
		write(t, mainFile, aTenant+"status = 'suspended'\n")
		return addKey("k")(e)
	})
	if err == nil || !strings.HasSuffix(read(mainFile), "'suspended'\n") {
		t.Errorf("%v: %s", err, read(mainFile))
	}
}

func TestNoCutOfWrittenEntriesWidensAccessAtAStart(t *testing.T) {
	const plan = "[plans.p]\n"
	inFolder(t, mainFile, plan)
	must(0, edit(t, func(e *Editor) (string, error) {
		must(e.AddUsers("", NewUser{Name: "u", PasswordHash: strings.Repeat("A", 48), Permissions: []NewPermission{{Read: ".*"}, {Vhost: "payroll"}}}))
		must(e.AddTenant("", NewTenant{Name: "t", ID: anID, Plan: "p", Status: "suspended"}))
		return addKey("k")(e)
	}))
	text, whole := read(mainFile), must(Load(mainFile))
	for size := len(plan); size < len(text); size++ {
		if cut, err := loadText(text[:size], nil); err == nil && wider(whole, cut) != "" {
			t.Errorf("%q: wider %s", text[:size], wider(whole, cut))
		}
	}
}
