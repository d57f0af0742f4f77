// Package ledger keeps the gateway's durable facts in the node's database:
// usage, the names that count against caps, and revoked tokens.
package ledger

import (
	"context"
	"database/sql"
	"errors"
)

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow scans every row of a query into the same variables, and calls visit after each.
func eachRow(ctx context.Context, db querier, query string, args, into []any, visit func() error) (err error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}
