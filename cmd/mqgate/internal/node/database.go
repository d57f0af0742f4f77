package node

import (
	"context"
	"database/sql"
	"fmt"
	"sync"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
)

// ReadDatabase opens a configuration's database for a command that only reads:
// the fleet's, or else the node's own. Load the settings with [config.InspectData].
// The error is [os.ErrNotExist] if a single node has not made its own yet.
func ReadDatabase(ctx context.Context, settings *config.Config) (*sql.DB, error) {
	if settings.Cluster.Enabled() {
		return inSetting(database.OpenPostgresReadOnly(ctx, settings.Cluster.PostgresURL.Reveal()))
	}
	return database.OpenReadOnly(ctx, settings.DataDir)
}

// OpenDatabase opens and migrates a configuration's database.
func OpenDatabase(ctx context.Context, settings *config.Config) (*sql.DB, error) {
	if settings.Cluster.Enabled() {
		return inSetting(database.OpenPostgres(ctx, settings.Cluster.PostgresURL.Reveal()))
	}
	return database.Open(ctx, settings.DataDir)
}

func inSetting(db *sql.DB, err error) (*sql.DB, error) {
	if err != nil {
		return nil, fmt.Errorf("cluster.postgres_url: %w", err)
	}
	return db, nil
}

// openDatabase leaves SQLite until a surface needs it.
func (n *Node) openDatabase(ctx context.Context) error {
	n.database = sync.OnceValues(func() (*sql.DB, error) {
		db, err := OpenDatabase(ctx, n.settings)
		if err == nil {
			n.onStop(db.Close)
		}
		return db, err
	})
	return n.openCluster()
}
