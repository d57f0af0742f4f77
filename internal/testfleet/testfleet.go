// Package testfleet runs a throwaway PostgreSQL and Valkey on loopback, for
// tests and benchmarks. `.ci/install postgresql valkey` installs them.
package testfleet

import (
	"errors"
	"fmt"
)

// Password is that of both servers.
const Password = "testfleet-store-password"

// Stores are what a fleet runs on. They do not outlive the program, however that ends.
type Stores struct {
	Postgres *Postgres
	Valkey   *Valkey
}

// Start runs both servers until [Stores.Close].
func Start() (*Stores, error) {
	postgres, err := StartPostgres()
	if err != nil {
		return nil, err
	}
	valkey, err := StartValkey()
	if err != nil {
		return nil, errors.Join(err, postgres.Close())
	}
	return &Stores{postgres, valkey}, nil
}

// Cluster is the stores of one fleet.
type Cluster struct{ PostgresURL, ValkeyURL string }

// NewCluster makes empty databases for a new fleet.
func (s *Stores) NewCluster() (Cluster, error) {
	url, err := s.Postgres.NewDatabase()
	return Cluster{url, s.Valkey.NewDatabase()}, err
}

// Section returns the [cluster] section of an mqgate.toml.
func (c Cluster) Section() string {
	return fmt.Sprintf("\n[cluster]\npostgres_url = %q\nvalkey_url = %q\n", c.PostgresURL, c.ValkeyURL)
}

// Close ends the servers and removes their data.
func (s *Stores) Close() error { return errors.Join(s.Postgres.Close(), s.Valkey.Close()) }
