package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// figure is one of the node's metrics. It may rise by a tenth and its slack.
type figure struct {
	name, metric string
	unit, slack  float64
}

var figures = []figure{
	{"resident MiB", "process_resident_memory_bytes", 1 << 20, 8},
	// The collector's goal follows the live heap, and not the garbage.
	{"heap goal MiB", "go_memstats_next_gc_bytes", 1 << 20, 4},
	{"goroutines", "go_goroutines", 1, 5},
	{"descriptors", "process_open_fds", 1, 5},
}

// samples has a series for each figure.
type samples [][]float64

const rows, samplesPerRow = 20, 30

// watch prints a row of medians for each twentieth of the time.
func (n *node) watch(ctx context.Context, length time.Duration, out io.Writer) (samples, error) {
	fmt.Fprintf(out, "%8s %10s", "time", "requests")
	for _, f := range figures {
		fmt.Fprintf(out, " %14s", f.name)
	}
	fmt.Fprintln(out)
	start, all := time.Now(), make(samples, len(figures))
	for taken := 1; taken <= rows*samplesPerRow; taken++ {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Until(start.Add(length / (rows * samplesPerRow) * time.Duration(taken)))):
		}
		if err := n.sample(all); err != nil {
			return nil, err
		}
		if taken%samplesPerRow == 0 {
			fmt.Fprintf(out, "%8s %10d", time.Since(start).Round(time.Second), n.requests.Load())
			for _, series := range all {
				fmt.Fprintf(out, " %14.1f", median(series[taken-samplesPerRow:]))
			}
			fmt.Fprintln(out)
		}
	}
	return all, nil
}

func (n *node) sample(into samples) error {
	_, text, err := n.send("GET", n.admin+"/metrics", root, "")
	if err != nil {
		return err
	}
	for i, f := range figures {
		_, rest, _ := strings.Cut(text, "\n"+f.metric+" ")
		number, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return fmt.Errorf("the metric %s: %w", f.metric, err)
		}
		into[i] = append(into[i], value/f.unit)
	}
	return nil
}

// judge compares the last quarter with the second. In the first, caches and pools fill.
func judge(all samples, out io.Writer) (err error) {
	for i, f := range figures {
		quarter := len(all[i]) / 4
		before, after := median(all[i][quarter:2*quarter]), median(all[i][3*quarter:])
		fmt.Fprintf(out, "%s: %.1f in the second quarter, %.1f in the last\n", f.name, before, after)
		if after > before*1.1+f.slack {
			err = errors.Join(err, fmt.Errorf("%s grew from %.1f to %.1f", f.name, before, after))
		}
	}
	return err
}

func median(series []float64) float64 { return slices.Sorted(slices.Values(series))[len(series)/2] }
