package rig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a running server.
type Process struct {
	// Log is the file of its output.
	Log     string
	command *exec.Cmd
	exited  chan struct{}
}

// Start runs a program in a folder, and waits until it listens on an address.
func (r *Rig) Start(cores Cores, dir, address, program string, args ...string) (*Process, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, fmt.Errorf("%w: `make bench` installs it", err)
	}
	p := &Process{Log: filepath.Join(dir, filepath.Base(program)+".log"), exited: make(chan struct{})}
	log, err := os.Create(p.Log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.command = exec.Command("taskset", append([]string{"--cpu-list", string(cores), path}, args...)...)
	p.command.Dir, p.command.Stdout, p.command.Stderr = dir, log, log
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	r.running = append(r.running, p)
	go func() {
		_ = p.command.Wait()
		close(p.exited)
	}()
	return p, p.await(address)
}

func (p *Process) await(address string) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if conn, err := net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			deadline = time.Time{}
		case <-time.After(20 * time.Millisecond):
		}
	}
	output, _ := os.ReadFile(p.Log)
	return fmt.Errorf("%s does not listen on %s:\n%.2000s", p.command, address, output)
}

// PID is the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// CPU is all the processor time that the process has used, also once it has ended.
func (p *Process) CPU() time.Duration {
	var used unix.Timespec
	// This is what clock_getcpuclockid computes.
	if clock := int32(^p.PID()<<3 | 2); unix.ClockGettime(clock, &used) == nil {
		return time.Duration(used.Nano())
	}
	<-p.exited
	return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()
}

// Resident is the process's memory in bytes.
func (p *Process) Resident() (int, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.PID()))
	if err != nil {
		return 0, err
	}
	pages, err := strconv.Atoi(strings.Fields(string(statm))[1])
	return pages * os.Getpagesize(), err
}

// Stop asks the process to end, and waits for it.
func (p *Process) Stop() {
	_ = p.command.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		_ = p.command.Process.Kill()
		<-p.exited
	}
}

// OwnCPU is the processor time that this process has used.
func OwnCPU() time.Duration {
	var used unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil {
		panic(err)
	}
	return time.Duration(used.Nano())
}
