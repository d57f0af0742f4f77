package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/mqgate/mqgate/adapters/database"
)

// Moved counts the rows that [Move] read.
type Moved struct {
	Usage       int `json:"usage_rows"`
	Names       int `json:"names"`
	Revocations int `json:"revocations"`
}

// Move adds a single node's ledger to a fleet's. Usage is summed, so do it once.
func Move(ctx context.Context, from *sql.DB, to *database.Tx) (moved Moved, err error) {
	if err := nextRevocation(ctx, to); err != nil {
		return moved, err
	}
	for _, table := range []struct {
		count         *int
		query, insert string
	}{
		{&moved.Usage, `SELECT batch, lines FROM usage_journal WHERE folded_at = 0`, appendBatch},
		{&moved.Usage, `SELECT hour, tenant, class, requests, messages, bytes_in, bytes_out, minutes FROM usage_hours ORDER BY hour, tenant, class`, addToHour},
		{&moved.Usage, `SELECT month, tenant, published FROM usage_months ORDER BY month, tenant`, addToMonth},
		{&moved.Names, `SELECT tenant, parent, name, holds, listed, claimed_at FROM capped_names`,
			`INSERT INTO capped_names (tenant, parent, name, holds, listed, claimed_at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`},
		{&moved.Revocations, `SELECT fingerprint, expires FROM revoked_tokens`, addRevocation},
	} {
		count, err := to.Copy(ctx, from, table.query, table.insert)
		if err != nil {
			return moved, fmt.Errorf("moving the gateway's data: %w", err)
		}
		*table.count += count
	}
	return moved, nil
}
