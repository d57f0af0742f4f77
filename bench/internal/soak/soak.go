// Package soak keeps every surface of one node at work, at a low rate, and
// fails if its memory, goroutines or descriptors grow.
package soak

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mqgate/mqgate/bench/internal/rig"
)

// activity is something that is done again and again. Its steps are numbered.
type activity struct {
	name  string
	every time.Duration
	step  func(i int) error
}

// Run soaks a node for a time, and prints its figures as they come.
func Run(ctx context.Context, r *rig.Rig, length time.Duration, out io.Writer) error {
	n, err := startNode(r)
	if err != nil {
		return err
	}
	defer n.broker.Close()
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	group, ctx := errgroup.WithContext(ctx)
	for _, a := range n.activities() {
		group.Go(func() error { return a.repeat(ctx) })
	}
	group.Go(func() error {
		defer finish()
		samples, err := n.watch(ctx, length, out)
		if err != nil {
			return err
		}
		return judge(samples, out)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	n.process.Stop()
	_, err = rig.Command(n.dir, nil, r.Mqgate, "audit", "verify")
	return err
}

func (a activity) repeat(ctx context.Context) error {
	ticker := time.NewTicker(a.every)
	defer ticker.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := a.step(i); err != nil {
			return fmt.Errorf("%s, step %d: %w", a.name, i, err)
		}
	}
}

// eventually waits for a change of the files to take effect.
func eventually(check func() error) (err error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if err = check(); err == nil {
			break
		}
	}
	return err
}
