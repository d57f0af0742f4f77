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
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/policies"
)

const (
	configFile = "mqgate.toml"
	keyFile    = "acme.key"
)

//go:embed mqgate.toml.tmpl
var configTemplate string

// folder is what the demo needs to know of its files, which may have been edited.
type folder struct {
	Dir, Key          string `toml:"-"`
	Admin, Management struct{ Listen string }
	Gateway           struct{ Listen, Upstream string }
	Users             []struct{ Name, Password string }
}

// Password is that of a user of the management API.
func (f folder) Password(user string) string {
	for _, u := range f.Users {
		if u.Name == user && u.Password != "" {
			return u.Password
		}
	}
	return "PASSWORD"
}

func (f folder) path(name string) string { return filepath.Join(f.Dir, name) }

// openFolder sets the folder up unless that has been done.
func openFolder(dir string, anyPorts bool) (f folder, err error) {
	if f.Dir, err = filepath.Abs(dir); err != nil {
		return f, err
	}
	if _, err := os.Stat(f.path(configFile)); errors.Is(err, fs.ErrNotExist) {
		if err := f.setUp(anyPorts); err != nil {
			return f, err
		}
	}
	config, configErr := f.read(configFile)
	key, keyErr := f.read(keyFile)
	if err := errors.Join(configErr, keyErr); err != nil {
		return f, err
	}
	f.Key = strings.TrimSpace(key)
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
func (f folder) setUp(anyPorts bool) error {
	key := "qk_demo_" + rand.Text()
	config, err := renderConfig(key, anyPorts)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return err
	}
	if err := os.CopyFS(f.path("policies"), policies.Files); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.WriteFile(f.path(keyFile), []byte(key+"\n"), 0o600); err != nil {
		return err
	}
	return os.WriteFile(f.path(configFile), []byte(config), 0o600)
}

// renderConfig gives each listener its usual port if that is free.
func renderConfig(key string, anyPorts bool) (string, error) {
	var held []net.Listener // so that no port is chosen twice
	defer func() {
		for _, socket := range held {
			socket.Close()
		}
	}()
	address := func(port int) (string, error) {
		if anyPorts {
			port = 0
		}
		socket, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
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
	err := page.Execute(&config, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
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
