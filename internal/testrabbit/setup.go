package testrabbit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// searchPath returns a PATH with the server on it. The module's own tools come first.
func searchPath() (string, error) {
	modFile, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	tools := filepath.Join(filepath.Dir(strings.TrimSpace(string(modFile))), ".tools", "bin")
	for _, program := range []string{"rabbitmq-server", "erl", "epmd"} {
		_, installed := exec.LookPath(filepath.Join(tools, program))
		if _, onPath := exec.LookPath(program); installed != nil && onPath != nil {
			return "", fmt.Errorf("%s is missing: run .ci/install rabbitmq", program)
		}
	}
	return tools + string(os.PathListSeparator) + os.Getenv("PATH"), nil
}

func (b *Broker) configure(options Options, path string) error {
	ports, err := FreePorts(4)
	if err != nil {
		return err
	}
	amqp, management, distribution, epmd := ports[0], ports[1], ports[2], ports[3]
	b.AMQPAddress, b.ManagementAddress = "127.0.0.1:"+amqp, "127.0.0.1:"+management
	in := func(name string) string { return filepath.Join(b.dir, name) }
	b.env = []string{
		"PATH=" + path,
		"HOME=" + b.dir,
		"LANG=C.UTF-8",
		"ERL_EPMD_PORT=" + epmd,
		"ERL_CRASH_DUMP_SECONDS=0",
		// These reach the command line tools' short-lived nodes too. Idle schedulers sleep at once.
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME=testrabbit@localhost",
		"RABBITMQ_DIST_PORT=" + distribution,
		"RABBITMQ_LOGS=-",
		"RABBITMQ_LOG_BASE=" + in("log"),
		"RABBITMQ_MNESIA_BASE=" + in("data"),
		"RABBITMQ_PID_FILE=" + in("pid"),
		// Naming every file keeps out those of a broker that is installed on the machine.
		"RABBITMQ_CONF_ENV_FILE=" + in("none"),
		"RABBITMQ_CONFIG_FILES=" + in("none"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + in("none.config"),
		"RABBITMQ_CONFIG_FILE=" + in("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + in("enabled_plugins"),
	}
	config := strings.Join([]string{
		"listeners.tcp.1 = " + b.AMQPAddress,
		"management.tcp.ip = 127.0.0.1",
		"management.tcp.port = " + management,
		"distribution.listener.interface = 127.0.0.1",
		"default_user = " + Username,
		"default_pass = " + Password,
		options.Config, "",
	}, "\n")
	plugins := "[" + strings.Join(append([]string{"rabbitmq_management"}, options.Plugins...), ",") + "].\n"
	return errors.Join(
		os.WriteFile(in("rabbitmq.conf"), []byte(config), 0o600),
		os.WriteFile(in("enabled_plugins"), []byte(plugins), 0o600),
	)
}

// claims keeps the sockets that mark this process's blocks of ports from being collected.
var claims sync.Map

// FreePorts returns up to nine loopback ports that nothing listens on. They stay free
// while a broker starts or restarts: they lie below those that systems give to outgoing
// connections, in a block whose first port this process holds against other callers.
func FreePorts(count int) ([]string, error) {
	const first, blocks, blockSize = 20_000, 1000, 10
	listen := func(port int) (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)) }
	for _, block := range rand.Perm(blocks) {
		base := first + block*blockSize
		claim, err := listen(base)
		if err != nil {
			continue
		}
		claims.Store(base, claim)
		var ports []string
		for port := base + 1; port < base+blockSize; port++ {
			if socket, err := listen(port); err == nil && socket.Close() == nil {
				ports = append(ports, strconv.Itoa(port))
			}
		}
		if len(ports) >= count {
			return ports[:count], nil
		}
	}
	return nil, errors.New("no free port on loopback")
}
