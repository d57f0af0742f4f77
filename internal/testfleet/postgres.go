package testfleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"
)

const nobody = 65534

// Postgres is a server with the one user "mqgate".
type Postgres struct {
	server
	databases atomic.Int64
}

// StartPostgres runs a new server until Close.
func StartPostgres() (*Postgres, error) {
	program, err := find("postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	p := new(Postgres)
	p.crash, p.ready = "QUIT", func() error { return p.exec("postgres", "SELECT 1") }
	if err = p.initialize(filepath.Dir(program)); err == nil {
		err = p.Restart()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Postgres) initialize(bin string) error {
	port, err := p.prepare("testpostgres")
	if err != nil {
		return err
	}
	passwordFile := filepath.Join(p.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(Password), 0o600); err != nil {
		return err
	}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		p.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := errors.Join(os.Chown(p.dir, nobody, nobody), os.Chown(passwordFile, nobody, nobody)); err != nil {
			return err
		}
		if bin, err = p.withinReach(bin); err != nil {
			return err
		}
	}
	p.command = []string{
		filepath.Join(bin, "postgres"), "-D", "data", "-p", port, "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=",
		// Only the server crashes here, never the machine.
		"-c", "fsync=off", "-c", "shared_buffers=32MB", "-c", "dynamic_shared_memory_type=mmap",
	}
	return run(p.program(filepath.Join(bin, "initdb"), "-D", "data", "--username", "mqgate", "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync"))
}

// withinReach copies an installation that lies in one of root's private folders.
func (p *Postgres) withinReach(bin string) (string, error) {
	if p.program(filepath.Join(bin, "postgres"), "--version").Run() == nil {
		return bin, nil
	}
	home := filepath.Dir(bin)
	return filepath.Join(p.dir, "bin"), run(exec.Command("cp", "-a", bin, filepath.Join(home, "lib"), filepath.Join(home, "share"), p.dir)) //nolint:gosec // the server under test
}

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command.Path, err, output)
	}
	return nil
}

// NewDatabase makes an empty database, and returns its URL.
func (p *Postgres) NewDatabase() (string, error) {
	name := fmt.Sprint("fleet", p.databases.Add(1))
	return p.url(name), p.exec("postgres", "CREATE DATABASE "+name)
}

func (p *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://mqgate:%s@%s/%s?sslmode=disable", Password, p.Address, database)
}

func (p *Postgres) exec(database, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.url(database))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
