// Package rig runs the servers of a benchmark on loopback and reads their CPU time.
package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// Rig is a scratch folder with the programs under test.
type Rig struct {
	// Mqgate and Self are the paths of the two programs.
	Mqgate, Self string
	dir          string
	running      []*Process
}

// New sets up a rig for a binary of mqgate or, if that is "", builds one as it ships.
func New(binary string) (*Rig, error) {
	if runtime.GOOS != "linux" || runtime.NumCPU() < 2 {
		return nil, errors.New("the benchmarks need Linux and two cores")
	}
	dir, err := os.MkdirTemp("", "mqgate-bench-")
	if err != nil {
		return nil, err
	}
	r := &Rig{dir: dir, Mqgate: filepath.Join(dir, "mqgate")}
	if r.Self, err = os.Executable(); err != nil {
		return nil, err
	}
	if binary != "" {
		r.Mqgate = binary
		return r, nil
	}
	build := exec.Command("go", "build", "-trimpath", "-o", r.Mqgate, "github.com/mqgate/mqgate/cmd/mqgate")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return r, run(build)
}

// Clear stops every process, and removes every folder but the rig's own.
func (r *Rig) Clear() {
	for _, process := range r.running {
		process.Stop()
	}
	r.running = nil
	folders, _ := filepath.Glob(filepath.Join(r.dir, "*-*"))
	for _, folder := range folders {
		_ = os.RemoveAll(folder)
	}
}

// Close removes the rig.
func (r *Rig) Close() {
	r.Clear()
	_ = os.RemoveAll(r.dir)
}

// Folder makes a folder with files in it, by their slash-separated paths.
func (r *Rig) Folder(name string, files map[string]string) (string, error) {
	dir, err := os.MkdirTemp(r.dir, name+"-")
	for path, content := range files {
		path = filepath.Join(dir, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return dir, err
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer socket.Close()
	return socket.Addr().String()
}

// Cores says where a process runs.
type Cores string

// The server under test has one core, and the load and the broker share the other.
const (
	ServerCore Cores = "0"
	LoadCore   Cores = "1"
	BothCores  Cores = "0,1"
)

// Pin moves this process, which makes the load.
func Pin(cores Cores) error {
	runtime.GOMAXPROCS(1 + strings.Count(string(cores), ","))
	return run(exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", string(cores), strconv.Itoa(os.Getpid())))
}

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
