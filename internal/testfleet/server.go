package testfleet

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const patience = time.Minute

// server is a program with its folder.
type server struct {
	// Address is host and port. It outlasts a restart.
	Address string

	dir     string
	command []string
	// user is nil to run as this program does.
	user *syscall.Credential
	// crash names the signal that ends the server at once, with nothing saved.
	crash string
	ready func() error

	// supervisor crashes the server when lifeline closes, as it does when this program ends.
	supervisor *exec.Cmd
	lifeline   io.Closer
}

const supervise = `crash=$1; shift
"$@" </dev/null &
echo $! >pid
read -r _
kill -CONT $! $(cat /proc/$!/task/$!/children); kill -$crash $!; wait`

func (s *server) prepare(name string) (port string, err error) {
	if s.Address, err = freeAddress(); err != nil {
		return "", err
	}
	s.dir, err = os.MkdirTemp("", name)
	return strings.TrimPrefix(s.Address, "127.0.0.1:"), err
}

func (s *server) program(command ...string) *exec.Cmd {
	program := exec.Command(command[0], command[1:]...) //nolint:gosec // the servers under test
	program.Dir, program.Env = s.dir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.user}
	return program
}

// Restart kills the server if it runs, starts it on the same data, and returns once it takes clients.
func (s *server) Restart() error {
	s.Kill()
	output, err := os.Create(filepath.Join(s.dir, "output"))
	if err != nil {
		return err
	}
	defer output.Close()
	supervisor := s.program(append([]string{"sh", "-c", supervise, "sh", s.crash}, s.command...)...)
	supervisor.Stdout, supervisor.Stderr = output, output
	if s.lifeline, err = supervisor.StdinPipe(); err != nil {
		return err
	}
	if err := supervisor.Start(); err != nil {
		return err
	}
	s.supervisor = supervisor
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err = s.ready(); err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("%s did not start: %w\n%s", s.command[0], err, s.Log())
		}
	}
}

// Kill ends the server as a crash would.
func (s *server) Kill() {
	if s.supervisor != nil {
		_ = s.lifeline.Close()
		_ = s.supervisor.Wait() // Its exit code is the crash's.
		s.supervisor = nil
	}
}

// PID is the running server's process id.
func (s *server) PID() (pid int, err error) {
	text, err := os.ReadFile(filepath.Join(s.dir, "pid"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &pid)
	}
	return pid, err
}

// Freeze stops the server in its tracks, with its sockets open, until thaw is called. It needs Linux.
func (s *server) Freeze() (thaw func(), err error) {
	pid, err := s.PID()
	if err != nil {
		return nil, err
	}
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return nil, err
	}
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	signalAll := func(signal syscall.Signal) {
		for text := range strings.FieldsSeq(fmt.Sprint(string(children), " ", pid)) {
			var process int
			if _, err := fmt.Sscan(text, &process); err == nil {
				_ = syscall.Kill(process, signal) // A child may have just ended.
			}
		}
	}
	signalAll(syscall.SIGSTOP)
	return func() { signalAll(syscall.SIGCONT) }, err
}

// Log returns the end of what the server has logged since it last started.
func (s *server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "output")) // without one there is nothing to tell
	return string(text[max(0, len(text)-8<<10):])
}

// Close ends the server and removes its data.
func (s *server) Close() error {
	s.Kill()
	return os.RemoveAll(s.dir)
}

// find returns a program's real path. The module's own tools come first.
func find(program, tool string) (string, error) {
	modFile, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(strings.TrimSpace(string(modFile))), ".tools", "bin", program), program} {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fmt.Errorf("%s is missing: run .ci/install %s", program, tool)
}

// freeAddress returns a port that no outgoing connection is given for the next
// minute, since it is left in TIME_WAIT.
func freeAddress() (string, error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer socket.Close()
	client, err := net.Dial("tcp", socket.Addr().String())
	if err != nil {
		return "", err
	}
	accepted, err := socket.Accept()
	if err == nil {
		err = accepted.Close()
	}
	return socket.Addr().String(), errors.Join(err, client.Close())
}
