package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	// postgresConnections is the most that one node opens.
	postgresConnections = 10
	connectTimeout      = 5 * time.Second
	// migrationLock is "mqgate" in ASCII.
	migrationLock = 0x6d7167617465
)

// OpenPostgres opens a fleet's database and migrates it. Any number of nodes
// may do so at once. No error holds the URL's password.
//
// A server that stops answering holds a call until its context ends, so every
// context needs a deadline.
func OpenPostgres(ctx context.Context, url string) (*sql.DB, error) {
	return connectPostgres(ctx, url, migrateInTurn)
}

// OpenPostgresReadOnly opens a fleet's database for a command that only reads.
func OpenPostgresReadOnly(ctx context.Context, url string) (*sql.DB, error) {
	return connectPostgres(ctx, url, func(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
		var used bool
		if err := db.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, versionTable).Scan(&used); err != nil {
			return err
		}
		if !used {
			return errors.New("no node has used this database yet")
		}
		return requireCurrent(ctx, db, dialect)
	})
}

func connectPostgres(ctx context.Context, url string, prepare schemaStep) (*sql.DB, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser's own error quotes the URL.
		return nil, errors.New("cannot read the PostgreSQL URL: want postgres://user:password@host:port/database, " +
			"with special characters percent-encoded, valid options, and readable files in them")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "mqgate")
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		// A node that is cut off in a transaction must not keep its locks from the others.
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '15s'`)
		return err
	}))
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	db.SetConnMaxIdleTime(time.Minute)
	if err := prepare(ctx, db, goose.DialectPostgres); err != nil {
		address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
		return nil, errors.Join(fmt.Errorf("PostgreSQL at %s: %w", address, err), db.Close())
	}
	return db, nil
}

// migrateInTurn also locks around the making of the version table, which
// goose's own lock leaves out.
func migrateInTurn(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
	return InTransaction(ctx, db, func(turn *sql.Tx) error {
		lock := fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = '10min'; SELECT pg_advisory_xact_lock(%d)`, migrationLock)
		if _, err := turn.ExecContext(ctx, lock); err != nil {
			return err
		}
		return migrate(ctx, db, dialect)
	})
}
