// Command demo is what `make run` runs. It sets up a folder on first use, starts
// mqgate in front of the stand-in for Queen, and prints what to try.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"text/template"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
)

const patience = time.Minute

var (
	//go:embed topology.json
	topology []byte
	//go:embed tour.txt.tmpl
	tourTemplate string
)

type demo struct {
	binary, dir string
	choose      chooseAddress
	quiet       bool
	tour, log   io.Writer
}

func main() {
	d := demo{choose: usualAddress, tour: os.Stdout, log: os.Stderr}
	flag.StringVar(&d.binary, "mqgate", "bin/mqgate", "the binary to run")
	flag.StringVar(&d.dir, "dir", "demo", "the folder to set up and to serve from")
	flag.BoolVar(&d.quiet, "quiet", false, "send no traffic of the demo's own")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := d.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends or mqgate does.
func (d demo) run(ctx context.Context) error {
	files, err := openFolder(d.dir, d.choose)
	if err != nil {
		return err
	}
	if err := files.checkPorts(); err != nil {
		return err
	}
	broker, err := standin.Start(strings.TrimPrefix(files.Gateway.Upstream, "http://"))
	if err != nil {
		return err
	}
	defer broker.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := exec.CommandContext(ctx, d.binary, "serve", "--config", files.path(configFile)) //nolint:gosec // The user names the binary.
	server.Stdout, server.Stderr = d.log, d.log
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	// Outside the terminal's group, it gets one signal for a Ctrl-C. A second would cut its stop short.
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		return err
	}

	introduced := make(chan error, 1)
	var visiting sync.WaitGroup
	visiting.Go(func() {
		err := d.introduce(ctx, files)
		if introduced <- err; err != nil {
			stop()
		} else if !d.quiet {
			sendTraffic(ctx, files)
		}
	})
	err = server.Wait()
	stop()
	visiting.Wait()
	if err := <-introduced; err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("mqgate serve: %w", err)
	}
	return nil
}

func (d demo) introduce(ctx context.Context, files folder) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for send(ctx, http.MethodGet, "http://"+files.Admin.Listen+"/readyz", nil, func(*http.Request) {}) != nil {
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait until mqgate is ready: %w", ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
	if err := furnishOnce(ctx, files); err != nil {
		return fmt.Errorf("add the topology and the rules: %w", err)
	}
	return template.Must(template.New("").Funcs(template.FuncMap{"quote": quote}).Parse(tourTemplate)).Execute(d.tour, files)
}

// furnishOnce imports a topology, and adds rules to the running policy so that it
// has a history. It leaves a copy of the topology, which says that it has.
func furnishOnce(ctx context.Context, files folder) error {
	imported := files.path("topology.json")
	if _, err := os.Stat(imported); err == nil {
		return nil
	}
	err := send(ctx, http.MethodPost, "http://"+files.Management.Listen+"/api/definitions", topology, func(r *http.Request) {
		r.SetBasicAuth("admin", files.Password("admin"))
		r.Header.Set("Content-Type", "application/json")
	})
	if err := errors.Join(err, files.addRules("policies")); err != nil {
		return err
	}
	return os.WriteFile(imported, topology, 0o600)
}

func send(ctx context.Context, method, url string, body []byte, prepare func(*http.Request)) error {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	prepare(request)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", response.Status, reply)
	}
	return err
}

// quote makes text one word of a shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
