package database

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Tx is a transaction that can also write many rows at once.
type Tx struct {
	*sql.Tx
	conn *sql.Conn
}

// Write runs work in a transaction, which it commits unless work fails.
// SQLite runs one at a time. On PostgreSQL each statement sees what others have
// committed by then, so work that reads before it writes first locks a row.
func Write(ctx context.Context, db *sql.DB, work func(*Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(&Tx{tx, conn}); err != nil {
		return err
	}
	return tx.Commit()
}

// InTransaction is [Write] for work that needs only a plain transaction.
func InTransaction(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	return Write(ctx, db, func(tx *Tx) error { return work(tx.Tx) })
}

// rowsAtOnce is how many rows share a round trip to PostgreSQL.
const rowsAtOnce = 1000

// ExecEach runs one statement for each set of arguments, in order.
func (tx *Tx) ExecEach(ctx context.Context, statement string, argSets [][]any) error {
	if len(argSets) == 0 {
		return nil
	}
	pipelined := false
	err := tx.conn.Raw(func(conn any) error {
		postgres, ok := conn.(*stdlib.Conn)
		if pipelined = ok; !ok {
			return nil
		}
		return pipeline(ctx, postgres.Conn(), statement, argSets)
	})
	if pipelined || err != nil {
		return err
	}
	return tx.execPrepared(ctx, statement, argSets)
}

func pipeline(ctx context.Context, conn *pgx.Conn, statement string, argSets [][]any) error {
	// A transaction that ctx has ended is rolled back, and what came after would stand alone.
	if err := ctx.Err(); err != nil {
		return err
	}
	for chunk := range slices.Chunk(argSets, rowsAtOnce) {
		var batch pgx.Batch
		for _, args := range chunk {
			batch.Queue(statement, args...)
		}
		if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) execPrepared(ctx context.Context, statement string, argSets [][]any) (err error) {
	prepared, err := tx.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, prepared.Close()) }()
	// The transaction still ends with ctx. SQLite's driver would start a
	// goroutine for every row to watch it.
	ctx = context.WithoutCancel(ctx)
	for _, args := range argSets {
		if _, err := prepared.ExecContext(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// Copy runs insert with each row that query finds in another database, and counts them.
func (tx *Tx) Copy(ctx context.Context, from *sql.DB, query, insert string) (count int, err error) {
	rows, err := from.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return 0, err
	}
	var chunk [][]any
	for rows.Next() {
		row, err := scanRow(rows, columns)
		if err != nil {
			return 0, err
		}
		if chunk, count = append(chunk, row), count+1; len(chunk) == rowsAtOnce {
			if err := tx.ExecEach(ctx, insert, chunk); err != nil {
				return 0, err
			}
			chunk = chunk[:0]
		}
	}
	if err := rows.Err(); err != nil {
		return 0, err
	}
	return count, tx.ExecEach(ctx, insert, chunk)
}

// scanRow returns pointers to the values, which drivers take as arguments.
func scanRow(rows *sql.Rows, columns []*sql.ColumnType) ([]any, error) {
	row := make([]any, len(columns))
	for i, column := range columns {
		switch column.DatabaseTypeName() {
		case "BOOLEAN":
			row[i] = new(bool)
		case "BIGINT":
			row[i] = new(int64)
		default:
			row[i] = new(string)
		}
	}
	return row, rows.Scan(row...)
}
