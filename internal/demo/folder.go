package main

import (
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"

	"github.com/mqgate/mqgate/domain/source"
)

const configFile = "mqgate.toml"

// keyNames are those of the configuration. Each key is in the file NAME.key.
var keyNames = []string{"acme-app", "globex-ingest", "globex-worker", "initech-app"}

//go:embed mqgate.toml.tmpl
var configTemplate string

// folder is what the demo needs to know of its files, which may have been edited.
type folder struct {
	Dir string `toml:"-"`
	// Keys are by their names.
	Keys  map[string]string `toml:"-"`
	Admin struct {
		Listen string
		Users  []user
	}
	Management struct{ Listen string }
	Gateway    struct{ Listen, Upstream string }
	Users      []user
}

type user struct{ Name, Password string }

// Key is the one that the visitor uses.
func (f folder) Key() string { return f.Keys[keyNames[0]] }

// Password is that of a user of the management API or of the console.
func (f folder) Password(user string) string {
	for _, u := range slices.Concat(f.Users, f.Admin.Users) {
		if u.Name == user && u.Password != "" {
			return u.Password
		}
	}
	return "PASSWORD"
}

func (f folder) path(name string) string { return filepath.Join(f.Dir, name) }

// openFolder sets the folder up unless that has been done.
func openFolder(dir string, choose chooseAddress) (f folder, err error) {
	if f.Dir, err = filepath.Abs(dir); err != nil {
		return f, err
	}
	if _, err := os.Stat(f.path(configFile)); errors.Is(err, fs.ErrNotExist) {
		if err := f.setUp(choose); err != nil {
			return f, err
		}
	}
	f.Keys = map[string]string{}
	for _, name := range keyNames {
		key, err := f.read(name + ".key")
		if err != nil {
			return f, err
		}
		f.Keys[name] = strings.TrimSpace(key)
	}
	config, err := f.read(configFile)
	if err != nil {
		return f, err
	}
	if err := toml.Unmarshal([]byte(config), &f); err != nil {
		return f, fmt.Errorf("%s: %w", f.path(configFile), err)
	}
	return f, nil
}

func (f folder) read(name string) (string, error) {
	content, err := os.ReadFile(f.path(name))
	if err != nil {
		return "", err
	}
	text, err := source.Text(content)
	return string(text), err
}

// setUp writes the configuration last, since that marks the folder as complete.
func (f folder) setUp(choose chooseAddress) error {
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return err
	}
	hashes := map[string]string{}
	for _, name := range keyNames {
		key := "qk_demo_" + rand.Text()
		hashes[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
		if err := os.WriteFile(f.path(name+".key"), []byte(key+"\n"), 0o600); err != nil {
			return err
		}
	}
	config, err := renderConfig(hashes, choose)
	if err := errors.Join(err, f.writePolicies()); err != nil {
		return err
	}
	return os.WriteFile(f.path(configFile), []byte(config), 0o600)
}

// chooseAddress returns where to try first for a listener with a usual port.
type chooseAddress func(usual int) string

func usualAddress(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// renderConfig gives each listener the chosen address if that is free.
func renderConfig(keyHashes map[string]string, choose chooseAddress) (string, error) {
	var held []net.Listener // so that no port is chosen twice
	defer func() {
		for _, socket := range held {
			socket.Close()
		}
	}()
	address := func(port int) (string, error) {
		socket, err := net.Listen("tcp", choose(port))
		if err != nil {
			if socket, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
				return "", err
			}
		}
		held = append(held, socket)
		return socket.Addr().String(), nil
	}
	var config strings.Builder
	page := template.Must(template.New("").Funcs(template.FuncMap{"address": address, "password": rand.Text}).Parse(configTemplate))
	err := page.Execute(&config, keyHashes)
	return config.String(), err
}

// checkPorts keeps the demo from taking another server for its own.
func (f folder) checkPorts() error {
	for _, address := range []string{f.Admin.Listen, f.Management.Listen, f.Gateway.Listen} {
		socket, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w: stop what uses that address, or change it in %s", err, f.path(configFile))
		}
		socket.Close()
	}
	return nil
}
