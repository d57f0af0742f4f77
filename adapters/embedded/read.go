package embedded

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/mqgate/mqgate/domain/topology"
)

// Read returns the stored topology. The database may be open for reading only.
func Read(ctx context.Context, db *sql.DB) (*topology.Snapshot, error) {
	var objects topology.Objects
	// One view of all the tables, whatever a node changes meanwhile.
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err == nil {
		defer func() { _ = tx.Rollback() }()
		objects, err = load(ctx, tx)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the topology: %w", err)
	}
	return topology.NewSnapshot(cluster(), objects), nil
}
