// Package testrabbit runs a throwaway RabbitMQ node on loopback, for tests and
// benchmarks. `.ci/install rabbitmq` installs the server.
package testrabbit

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The broker's only user at the start, an administrator.
const (
	Username = "testrabbit"
	Password = "testrabbit-service-password"
)

const patience = 3 * time.Minute

// Options say how a broker differs from a fresh one.
type Options struct {
	// Config is added to rabbitmq.conf.
	Config string
	// Plugins are enabled beside rabbitmq_management.
	Plugins []string
}

// Broker is a node with its data. It does not outlive the program, however that ends.
type Broker struct {
	// AMQPAddress and ManagementAddress are host and port. They outlast a restart.
	AMQPAddress, ManagementAddress string

	dir string
	env []string
	// group leads the node's processes, and ends them all when lifeline closes.
	group    *exec.Cmd
	lifeline io.Closer
}

// Start runs a new broker until [Broker.Close], and returns once it takes clients.
func Start(options Options) (*Broker, error) {
	path, err := searchPath()
	if err != nil {
		return nil, err
	}
	b := new(Broker)
	if b.dir, err = os.MkdirTemp("", "testrabbit"); err != nil {
		return nil, err
	}
	if err = b.configure(options, path); err == nil {
		err = b.Restart()
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// ManagementURL is the broker's own management API.
func (b *Broker) ManagementURL() string { return "http://" + b.ManagementAddress }

// Section returns the [rabbitmq] section of an mqgate.toml for this broker.
func (b *Broker) Section() string {
	return fmt.Sprintf("\n[rabbitmq]\nmanagement_url = %q\namqp_url = %q\nusername = %q\npassword = %q\n",
		b.ManagementURL(), "amqp://"+b.AMQPAddress, Username, Password)
}

// PID is that of the running node's Erlang machine.
func (b *Broker) PID() (pid int, err error) {
	text, err := os.ReadFile(filepath.Join(b.dir, "pid"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &pid)
	}
	return pid, err
}

// Env is an environment in which rabbitmqctl finds the node.
func (b *Broker) Env() []string { return slices.Clone(b.env) }

// Log returns the end of what the node has logged.
func (b *Broker) Log() string {
	text, _ := os.ReadFile(filepath.Join(b.dir, "output")) // without one there is nothing to tell
	return string(text[max(0, len(text)-8<<10):])
}

// The node gets its own epmd. Reading from the lifeline ends when this program does.
const supervise = `epmd -address 127.0.0.1 &
{ rabbitmq-server; kill -KILL 0; } </dev/null &
read -r _
kill -KILL 0`

// Restart kills the node if it runs, and starts it on the same data.
func (b *Broker) Restart() error {
	b.Kill()
	output, err := os.Create(filepath.Join(b.dir, "output"))
	if err != nil {
		return err
	}
	defer output.Close()
	group := exec.Command("sh", "-c", supervise)
	group.Dir, group.Env, group.Stdout, group.Stderr = b.dir, b.env, output, output
	group.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if b.lifeline, err = group.StdinPipe(); err != nil {
		return err
	}
	if err := group.Start(); err != nil {
		return err
	}
	b.group = group
	// The AMQP port opens last.
	if !eventually(func() bool { return listens(b.AMQPAddress) || b.failedToBoot() }) || b.failedToBoot() {
		return fmt.Errorf("RabbitMQ did not start:\n%s", b.Log())
	}
	return nil
}

func (b *Broker) failedToBoot() bool { return strings.Contains(b.Log(), "BOOT FAILED") }

// Kill ends the node as a crash would.
func (b *Broker) Kill() {
	if b.group == nil {
		return
	}
	_ = b.lifeline.Close()
	_ = b.group.Wait() // It kills itself.
	b.group = nil
	eventually(func() bool { return !listens(b.AMQPAddress) && !listens(b.ManagementAddress) })
}

// Freeze stops the node in its tracks, with its sockets open, until thaw is called.
func (b *Broker) Freeze() (thaw func() error, err error) {
	pid, err := b.PID()
	if err != nil {
		return nil, err
	}
	return func() error { return syscall.Kill(pid, syscall.SIGCONT) }, syscall.Kill(pid, syscall.SIGSTOP)
}

// Close ends the node and removes its data.
func (b *Broker) Close() error {
	b.Kill()
	return os.RemoveAll(b.dir)
}

func listens(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
