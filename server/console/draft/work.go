package draft

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
)

const maxReplayed = 20_000

// Work is the child's part. It confines its process, reads a job, and writes the
// result anew after each step, since it may be killed in the next.
func Work(ctx context.Context, in io.Reader, out io.Writer) error {
	var t trial
	if err := errors.Join(confine(), json.NewDecoder(in).Decode(&t.Job)); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{t.compile, t.explain, t.replay, t.test} {
		if err := errors.Join(step(ctx), json.NewEncoder(out).Encode(t.result)); err != nil || t.result.Fault != "" {
			return err
		}
	}
	return nil
}

func confine() error {
	debug.SetMemoryLimit(memoryLimit / 2)
	// The limit on CPU time ends a child whose server is gone.
	limits := map[int]uint64{syscall.RLIMIT_CORE: 0, syscall.RLIMIT_CPU: uint64(2 * timeLimit / time.Second)}
	if runtime.GOOS == "linux" { // Elsewhere, this limit does not cover mapped memory.
		limits[syscall.RLIMIT_DATA] = memoryLimit
		// If the host runs short first, the kernel is to end this process and not the server.
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0o600)
	}
	for resource, most := range limits {
		var limit syscall.Rlimit
		if err := syscall.Getrlimit(resource, &limit); err != nil {
			return err
		}
		most = min(most, limit.Max)
		if err := syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most}); err != nil {
			return err
		}
	}
	return nil
}

type trial struct {
	Job
	reader      *audit.Reader
	archive     *analysis.Archive
	live, draft *analysis.Policy
	result      Result
}

func (t *trial) compile(ctx context.Context) (err error) {
	t.reader = audit.NewReader(t.AuditDir)
	if t.archive, err = analysis.OpenArchive(ctx, t.reader); err != nil {
		return err
	}
	if t.live, err = t.archive.Policy(t.Live, t.Listeners); err != nil {
		return err
	}
	revision, fault := engine.Compile(t.Files, t.live.Revision.Options())
	if fault == nil {
		t.draft, fault = analysis.NewPolicy(engine.NewState(revision, t.live.Directory), t.Listeners)
	}
	t.result.Fault = textOf(fault)
	return nil
}

func (t *trial) explain(context.Context) (err error) {
	if t.Question != nil {
		t.result.Explanation, err = t.draft.Explain(t.Question.Request, t.Question.known())
	}
	return err
}

func (t *trial) replay(ctx context.Context) error {
	filter := audit.Filter{Since: t.Since, Through: t.Through}
	recent, err := t.reader.Search(ctx, audit.Search{Filter: filter, Limit: maxReplayed, Budget: time.Second})
	if err != nil {
		return err
	}
	filter.After = recent.Next
	replayed, err := t.archive.Replay(ctx, analysis.ReplayOptions{Candidate: t.draft.Revision, Baseline: t.live.Revision, Listeners: t.Listeners, Filter: filter})
	if err != nil {
		return err
	}
	replay := &Replay{Records: replayed.Records, Flipped: replayed.Flipped, Since: t.Since, Cut: !recent.Next.IsZero(), Gaps: replayed.Gaps}
	if len(recent.Records) > 0 {
		replay.Since = recent.Records[len(recent.Records)-1].Time
	}
	for _, g := range replayed.Groups {
		replay.Flips = append(replay.Flips, Flip{g.Effect, g.Count, g.Reasons, g.Lines, commonest(g.Principals), commonest(g.Routes), commonest(g.Objects), g.Examples})
	}
	t.result.Replay = replay
	return nil
}

// commonest counts the rest as one.
func commonest(tally analysis.Tally) []audit.Count {
	const most = 4
	top := tally.Top()
	if len(top) <= most+1 {
		return top
	}
	rest := audit.Count{Value: "others"}
	for _, other := range top[most:] {
		rest.Count += other.Count
	}
	return append(top[:most], rest)
}

func (t *trial) test(ctx context.Context) error {
	_, failures := engine.Load(ctx, t.Files, t.live.Revision.Options())
	t.result.Tested, t.result.Failures = true, textOf(failures)
	return nil
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
