package rig

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// Finished is what a command did.
type Finished struct {
	Output       []byte
	CPU, Elapsed time.Duration
	PeakBytes    int
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// Command runs a program in a folder to its end, which must be a success.
func Command(dir string, stdin io.Reader, program string, args ...string) (Finished, error) {
	var stdout, stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = dir, stdin, &stdout, &stderr
	if err := command.Start(); err != nil {
		return Finished{}, err
	}
	start, ended := time.Now(), make(chan error, 1)
	go func() { ended <- command.Wait() }()
	// The peak that wait reports would include this process's own, from before the exec.
	for peak := 0; ; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		if match := peakLine.FindSubmatch(status); match != nil {
			peak, _ = strconv.Atoi(string(match[1]))
		}
		select {
		case err := <-ended:
			if err != nil {
				return Finished{}, fmt.Errorf("%s: %w\n%.1000s%.1000s", command, err, &stdout, &stderr)
			}
			return Finished{stdout.Bytes(), command.ProcessState.UserTime() + command.ProcessState.SystemTime(), time.Since(start), peak << 10}, nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}
