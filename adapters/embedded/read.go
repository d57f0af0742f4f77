package embedded

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/topology"
)

// Read returns the stored topology. The database may be open for reading only.
func Read(ctx context.Context, db *sql.DB) (*topology.Snapshot, error) {
	var objects topology.Objects
	if err := database.InTransaction(ctx, db, func(tx *sql.Tx) (err error) {
		objects, err = load(ctx, tx)
		return err
	}); err != nil {
		return nil, fmt.Errorf("reading the topology: %w", err)
	}
	return topology.NewSnapshot(cluster(), objects), nil
}
