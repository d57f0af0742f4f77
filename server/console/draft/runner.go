package draft

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// The bounds of a draft.
const (
	timeLimit      = 10 * time.Second
	memoryLimit    = 1 << 30
	atOnce         = 2
	maxResultBytes = 32 << 20
)

// The ways in which a draft meets its bounds.
var (
	ErrBusy   = fmt.Errorf("%d drafts are running already", atOnce)
	ErrTime   = fmt.Errorf("the draft was stopped after %v", timeLimit)
	ErrMemory = fmt.Errorf("the draft was stopped at %d MiB of memory", memoryLimit>>20)
)

// Runner runs drafts, a few at a time.
type Runner struct {
	arguments []string
	slots     chan struct{}
}

// NewRunner takes the arguments with which this program calls [Work].
func NewRunner(arguments ...string) *Runner { return &Runner{arguments, make(chan struct{}, atOnce)} }

// Run returns a result also with an error: what the child had found by then.
func (r *Runner) Run(ctx context.Context, job Job) (*Result, error) {
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	default:
		return &Result{}, ErrBusy
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var stderr headWriter
	child, stdout, err := r.start(ctx, job, &stderr)
	if err != nil {
		return &Result{}, fmt.Errorf("starting the draft's process: %w", err)
	}
	result := lastResult(io.LimitReader(stdout, maxResultBytes))
	_ = stdout.Close() // A child that has more to say ends by this.
	switch err := child.Wait(); {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, ErrTime
	case strings.Contains(stderr.text, "out of memory"), strings.Contains(stderr.text, "cannot allocate memory"):
		return result, ErrMemory
	default:
		line, _, _ := strings.Cut(stderr.text, "\n")
		return result, fmt.Errorf("the draft's process failed (%w): %s", err, line)
	}
}

func (r *Runner) start(ctx context.Context, job Job, stderr io.Writer) (*exec.Cmd, io.ReadCloser, error) {
	self, selfErr := os.Executable()
	if runtime.GOOS == "linux" {
		self, selfErr = "/proc/self/exe", nil // It stays this release when an upgrade replaces the file.
	}
	encoded, err := json.Marshal(job)
	if err := errors.Join(selfErr, err); err != nil {
		return nil, nil, err
	}
	child := exec.CommandContext(ctx, self, r.arguments...) //nolint:gosec // Neither comes from a request.
	// The server's environment may hold secrets.
	child.Env, child.Stdin, child.Stderr = []string{"GOMAXPROCS=1", "GOTRACEBACK=none"}, bytes.NewReader(encoded), stderr
	stdout, err := child.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return child, stdout, child.Start()
}

func lastResult(stream io.Reader) *Result {
	last := &Result{}
	for results := json.NewDecoder(stream); ; {
		next := &Result{}
		if results.Decode(next) != nil {
			return last
		}
		last = next
	}
}

// headWriter keeps the start of what it is given.
type headWriter struct{ text string }

func (w *headWriter) Write(p []byte) (int, error) {
	w.text += string(p[:min(len(p), 4096-len(w.text))])
	return len(p), nil
}
