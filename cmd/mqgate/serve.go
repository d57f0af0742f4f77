package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/heap"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
)

type serveCommand struct {
	CPUProfile string `name:"cpu-profile" env:"MQGATE_CPU_PROFILE" placeholder:"FILE" help:"Write a profile for \"go tool pprof\" of the time that it serves."`
}

func (serveCommand) Help() string {
	return `Runs the admin listener, and the management and gateway listeners where they are enabled.

Users, keys, tenants, plans, certificates and the policy reload when their files change, and on SIGHUP. What does not load is logged, and the last good state stays. On SIGTERM or Ctrl-C, requests in flight finish and the audit log is flushed.`
}

func (c serveCommand) Run(ctx context.Context, call *invocation) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	heap.PreferHugePages()
	watcher := node.Watch(call.configPath)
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
	if c.CPUProfile != "" {
		defer profileCPU(c.CPUProfile, log)()
	}
	running.Follow(ctx, watcher, hangups)
	stop() // A second signal ends the process at once.
	log.Info("stopping")
	return running.Stop()
}

func profileCPU(path string, log *slog.Logger) (stop func()) {
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Error("the CPU profile cannot be written", "error", err)
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}
}

func newLogger(settings config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	if settings.Format == config.LogJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
