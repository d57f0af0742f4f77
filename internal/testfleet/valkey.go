package testfleet

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
)

// Valkey is a server that stores nothing, and so comes back empty from a restart.
type Valkey struct {
	server
	databases atomic.Int64
}

// StartValkey runs a new server until Close.
func StartValkey() (*Valkey, error) {
	program, err := find("valkey-server", "valkey")
	if err != nil {
		return nil, err
	}
	v := new(Valkey)
	port, err := v.prepare("testvalkey")
	if err != nil {
		return nil, err
	}
	v.command = []string{program, "--bind", "127.0.0.1", "--port", port, "--requirepass", Password, "--save", "", "--databases", "1024"}
	v.crash, v.ready = "KILL", func() error {
		conn, err := net.Dial("tcp", v.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	if err := v.Restart(); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// NewDatabase returns the URL of an unused database.
func (v *Valkey) NewDatabase() string {
	return fmt.Sprintf("redis://:%s@%s/%d", Password, v.Address, v.databases.Add(1))
}
