package testfleet

import (
	"errors"
	"net"
)

// Valkey is a server that stores nothing, and so comes back empty from a restart.
type Valkey struct{ server }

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
	v.command = []string{program, "--bind", "127.0.0.1", "--port", port, "--requirepass", Password, "--save", ""}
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

// URL has the password in it.
func (v *Valkey) URL() string { return "redis://:" + Password + "@" + v.Address }
