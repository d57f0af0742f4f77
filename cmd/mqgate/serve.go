package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/watch"
)

type serveCommand struct{}

func (serveCommand) Help() string {
	return `Runs the admin listener, and the management and gateway listeners where they are enabled.

Users, keys, tenants, plans, certificates and the policy reload when their files change, and on SIGHUP. What does not load is logged, and the last good state stays. On SIGTERM or Ctrl-C, requests in flight finish and the audit log is flushed.`
}

func (serveCommand) Run(ctx context.Context, call *invocation) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	watcher := watch.Start(watch.Set{Files: []string{call.configPath}})
	defer watcher.Close()
	settings, err := config.Load(call.configPath)
	if err != nil {
		return err
	}
	log := newLogger(settings.Log)
	running, err := node.Start(context.WithoutCancel(ctx), settings, buildVersion(), log)
	if err != nil {
		return err
	}
	running.Follow(ctx, watcher, hangups)
	stop() // A second signal ends the process at once.
	log.Info("stopping")
	return running.Stop()
}

func newLogger(settings config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	if settings.Format == config.LogJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
