package database

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var embedded embed.FS

const versionTable = "schema_version"

// ErrNewerSchema means that a later release has migrated the database.
var ErrNewerSchema = errors.New("written by a newer release of mqgate")

type schemaStep func(context.Context, *sql.DB, goose.Dialect) error

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
	migrations, _, err := inspect(ctx, db, dialect)
	if err != nil {
		return err
	}
	_, err = migrations.Up(ctx)
	return err
}

func requireCurrent(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
	_, outdated, err := inspect(ctx, db, dialect)
	if err == nil && outdated {
		return errors.New("its schema is that of an earlier release: run `mqgate serve` once to migrate it")
	}
	return err
}

// inspect compares the database's schema with this release's, and refuses a newer one.
func inspect(ctx context.Context, db *sql.DB, dialect goose.Dialect) (migrations *goose.Provider, outdated bool, err error) {
	files, err := fs.Sub(embedded, "migrations")
	if err != nil {
		return nil, false, err
	}
	migrations, err = goose.NewProvider(dialect, db, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return nil, false, err
	}
	found, known, err := migrations.GetVersions(ctx)
	if err != nil {
		return nil, false, err
	}
	if found > known {
		return nil, false, fmt.Errorf("%w: its schema has version %d, and this release knows up to %d", ErrNewerSchema, found, known)
	}
	return migrations, found < known, nil
}
