package testfleet

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

// notSQL matches comments, and the commands that are for psql alone.
var notSQL = regexp.MustCompile(`(?m)^(--|\\(un)?restrict ).*\n`)

// Dump backs up the database with this URL, as SQL.
func (p *Postgres) Dump(database string) (string, error) {
	var complaints strings.Builder
	dump := p.program(filepath.Join(filepath.Dir(p.command[0]), "pg_dump"), "--inserts", "--no-owner", database)
	dump.Stderr = &complaints
	text, err := dump.Output()
	if err != nil {
		return "", fmt.Errorf("pg_dump: %w\n%s", err, &complaints)
	}
	return notSQL.ReplaceAllString(string(text), ""), nil
}

// Restore replaces the database with this URL by a dump, and breaks its connections.
func (p *Postgres) Restore(database, dump string) error {
	address, err := url.Parse(database)
	if err != nil {
		return err
	}
	name := strings.TrimPrefix(address.Path, "/")
	for _, step := range []struct{ in, statement string }{
		{"postgres", "CREATE DATABASE restored_" + name},
		{"restored_" + name, dump},
		{"postgres", "DROP DATABASE " + name + " WITH (FORCE)"},
		{"postgres", "ALTER DATABASE restored_" + name + " RENAME TO " + name},
	} {
		if err := p.exec(step.in, step.statement); err != nil {
			return err
		}
	}
	return nil
}
