package testgate

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

var crash = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |a request panicked`)

type process struct {
	*exec.Cmd
	exited chan struct{}
}

func (g *Gate) command(ctx context.Context, args ...string) *exec.Cmd {
	g.t.Helper()
	command := exec.CommandContext(ctx, Binary(g.t), args...)
	// The race detector otherwise sleeps for a second at every exit.
	command.Dir, command.Env = g.Dir, append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), g.Env...)
	return command
}

// Start runs `mqgate serve` and waits until it is ready. It may follow a Stop or a Kill.
func (g *Gate) Start() {
	g.t.Helper()
	g.StartUntil("/readyz")
}

// StartUntil is [Gate.Start] that waits for another path of the admin listener to give 200.
func (g *Gate) StartUntil(path string) {
	g.t.Helper()
	server := &process{g.command(context.Background(), "serve"), make(chan struct{})}
	server.Stdout, server.Stderr = g.log, g.log
	Check(g.t, server.Start())
	g.server = server
	go func() {
		defer close(server.exited)
		_ = server.Wait() // Wait reads the exit code.
	}()
	Eventually(g.t, "mqgate is ready", func() bool {
		select {
		case <-server.exited:
			g.t.Fatalf("mqgate serve exited with code %d", g.Wait())
		default:
		}
		reply, err := g.Admin.Try(http.MethodGet, path, "")
		return err == nil && reply.Status == http.StatusOK
	})
}

// PID is the running server's process id.
func (g *Gate) PID() int { return g.server.Process.Pid }

// Signal signals the server.
func (g *Gate) Signal(signal os.Signal) {
	g.t.Helper()
	Check(g.t, g.server.Process.Signal(signal))
}

// Together makes edits that the server sees as one, however slow they are.
func (g *Gate) Together(edit func()) {
	g.t.Helper()
	g.Signal(syscall.SIGSTOP)
	defer g.Signal(syscall.SIGCONT)
	edit()
}

// Wait waits for the server to exit, and returns its exit code.
func (g *Gate) Wait() int {
	g.t.Helper()
	server := g.server
	select {
	case <-server.exited:
	case <-time.After(Patience):
		g.t.Error("mqgate did not exit")
		_ = server.Process.Signal(syscall.SIGQUIT) // dumps its goroutines into the log
		<-server.exited
	}
	g.server = nil
	return server.ProcessState.ExitCode()
}

// Stop ends the server with SIGTERM, and wants exit code 0.
func (g *Gate) Stop() {
	g.t.Helper()
	_ = g.server.Process.Signal(syscall.SIGTERM) // If it is gone, its code tells why.
	if code := g.Wait(); code != 0 {
		g.t.Errorf("mqgate serve exited with code %d", code)
	}
}

// Kill ends the server as a crash would.
func (g *Gate) Kill() {
	g.t.Helper()
	g.Signal(syscall.SIGKILL)
	g.Wait()
}

// Restart is Stop and Start.
func (g *Gate) Restart() {
	g.t.Helper()
	g.Stop()
	g.Start()
}

// Reload sends SIGHUP, and waits until the server has read the files as they
// are now. It reports whether all of them went live.
func (g *Gate) Reload() bool {
	g.t.Helper()
	const stamp = "mqgate_reload_timestamp_seconds"
	// The first reload to end may have begun before the files were written.
	for range 2 {
		before := g.Metric(stamp)
		g.Signal(syscall.SIGHUP)
		Eventually(g.t, "mqgate has reloaded", func() bool { return g.Metric(stamp) != before })
	}
	return g.Metric("mqgate_reload_stale") == 0
}

// Log returns what the server has printed, in all its runs.
func (g *Gate) Log() string { return g.log.String() }

// AwaitLog waits until the server has printed text.
func (g *Gate) AwaitLog(text string) {
	g.t.Helper()
	Eventually(g.t, "the log has "+text, func() bool { return strings.Contains(g.Log(), text) })
}

// Result is what a command did.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs an mqgate command in the gate's folder.
func (g *Gate) Run(args ...string) Result {
	g.t.Helper()
	Binary(g.t) // The build's time does not count against the command.
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	command := g.command(ctx, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil || crash.MatchString(stderr.String()) {
		g.t.Fatalf("mqgate %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return Result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Output is [Gate.Run] for a command that must succeed. It returns the standard output.
func (g *Gate) Output(args ...string) string {
	g.t.Helper()
	result := g.Run(args...)
	if result.Code != 0 {
		g.t.Fatalf("mqgate %s: %+v", strings.Join(args, " "), result)
	}
	return result.Stdout
}

func (g *Gate) cleanUp() {
	if g.server != nil {
		g.Stop()
	}
	log := g.Log()
	if found := crash.FindString(log); found != "" {
		g.t.Errorf("mqgate's log has %q", found)
	}
	if g.t.Failed() {
		g.t.Logf("mqgate's log:\n%s", log[max(0, len(log)-32<<10):])
	}
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
