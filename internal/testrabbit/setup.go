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

// FreePorts returns loopback ports that nothing listens on. They lie below those
// that systems give to outgoing connections, so they stay free while a broker
// starts or restarts.
func FreePorts(count int) (ports []string, err error) {
	const first, span = 20_000, 10_000
	for _, offset := range rand.Perm(span) {
		port := strconv.Itoa(first + offset)
		if socket, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && socket.Close() == nil {
			ports = append(ports, port)
		}
		if len(ports) == count {
			return ports, nil
		}
	}
	return nil, errors.New("no free port on loopback")
}
