package embedded

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/topology"
)

func readRevision(ctx context.Context, db *sql.DB) (revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err = db.QueryRowContext(ctx, "SELECT revision FROM topology_revision").Scan(&revision)
	return revision, err
}

// lockRevision holds off the writers of every node until tx ends.
func lockRevision(ctx context.Context, tx *database.Tx) (revision int64, err error) {
	err = tx.QueryRowContext(ctx, "UPDATE topology_revision SET revision = revision RETURNING revision").Scan(&revision)
	return revision, err
}

func raiseRevision(ctx context.Context, tx *database.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE topology_revision SET revision = revision + $1", 1+database.Salt())
	return err
}

// table maps one kind of object to its rows.
type table[T any] struct {
	selectAll, upsert, remove string
	// keyColumns is how many of the first columns identify a row.
	keyColumns int
	// row gives the columns of an object, or nil for one that is not stored.
	row  func(*T) []any
	scan func(*sql.Rows) (*T, error)
}

var vhostTable = table[topology.Vhost]{
	selectAll: "SELECT name, description, tags, default_queue_type FROM topology_vhosts",
	upsert: `INSERT INTO topology_vhosts (name, description, tags, default_queue_type) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET description = $2, tags = $3, default_queue_type = $4`,
	remove:     "DELETE FROM topology_vhosts WHERE name = $1",
	keyColumns: 1,
	row: func(v *topology.Vhost) []any {
		tags, _ := json.Marshal(append([]string{}, v.Tags...)) // strings always encode
		return []any{v.Name, v.Description, string(tags), string(v.DefaultQueueType)}
	},
	scan: func(rows *sql.Rows) (*topology.Vhost, error) {
		var v topology.Vhost
		var tags []byte
		if err := rows.Scan(&v.Name, &v.Description, &tags, &v.DefaultQueueType); err != nil {
			return nil, err
		}
		return &v, json.Unmarshal(tags, &v.Tags)
	},
}

var exchangeTable = table[topology.Exchange]{
	selectAll:  "SELECT vhost, name, type, durable, auto_delete, internal, arguments FROM topology_exchanges",
	upsert:     "INSERT INTO topology_exchanges (vhost, name, type, durable, auto_delete, internal, arguments) VALUES ($1, $2, $3, $4, $5, $6, $7)",
	remove:     "DELETE FROM topology_exchanges WHERE vhost = $1 AND name = $2",
	keyColumns: 2,
	row: func(e *topology.Exchange) []any {
		if topology.Reserved(e.Name) {
			return nil
		}
		return []any{e.Vhost, e.Name, e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments.String()}
	},
	scan: func(rows *sql.Rows) (*topology.Exchange, error) {
		var e topology.Exchange
		return &e, rows.Scan(&e.Vhost, &e.Name, &e.Type, &e.Durable, &e.AutoDelete, &e.Internal, argumentsColumn{&e.Arguments})
	},
}

var queueTable = table[topology.Queue]{
	selectAll:  "SELECT vhost, name, type, durable, auto_delete, arguments FROM topology_queues",
	upsert:     "INSERT INTO topology_queues (vhost, name, type, durable, auto_delete, arguments) VALUES ($1, $2, $3, $4, $5, $6)",
	remove:     "DELETE FROM topology_queues WHERE vhost = $1 AND name = $2",
	keyColumns: 2,
	row: func(q *topology.Queue) []any {
		return []any{q.Vhost, q.Name, string(q.Type), q.Durable, q.AutoDelete, q.Arguments.String()}
	},
	scan: func(rows *sql.Rows) (*topology.Queue, error) {
		var q topology.Queue
		err := rows.Scan(&q.Vhost, &q.Name, &q.Type, &q.Durable, &q.AutoDelete, argumentsColumn{&q.Arguments})
		return running(q), err
	},
}

var bindingTable = table[topology.Binding]{
	selectAll:  "SELECT vhost, source, destination_type, destination, routing_key, arguments FROM topology_bindings",
	upsert:     "INSERT INTO topology_bindings (id, vhost, source, destination_type, destination, routing_key, arguments) VALUES ($1, $2, $3, $4, $5, $6, $7)",
	remove:     "DELETE FROM topology_bindings WHERE id = $1",
	keyColumns: 1,
	row: func(b *topology.Binding) []any {
		if b.Source == topology.DefaultExchange {
			return nil
		}
		kind, arguments := string(b.DestinationType), b.Arguments.String()
		// No field holds a NUL byte.
		id := sha256.Sum256([]byte(strings.Join([]string{b.Vhost, b.Source, kind, b.Destination, b.RoutingKey, arguments}, "\x00")))
		return []any{hex.EncodeToString(id[:16]), b.Vhost, b.Source, kind, b.Destination, b.RoutingKey, arguments}
	},
	scan: func(rows *sql.Rows) (*topology.Binding, error) {
		var b topology.Binding
		return &b, rows.Scan(&b.Vhost, &b.Source, &b.DestinationType, &b.Destination, &b.RoutingKey, argumentsColumn{&b.Arguments})
	},
}

type argumentsColumn struct{ into *topology.Arguments }

func (c argumentsColumn) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("arguments are stored as %T, want text", column)
	}
	return c.into.UnmarshalJSON([]byte(text))
}

// load reads the stored objects, and adds those that follow from them.
func load(ctx context.Context, tx *sql.Tx) (objects topology.Objects, err error) {
	err = errors.Join(
		vhostTable.load(ctx, tx, &objects.Vhosts),
		exchangeTable.load(ctx, tx, &objects.Exchanges),
		queueTable.load(ctx, tx, &objects.Queues),
		bindingTable.load(ctx, tx, &objects.Bindings),
	)
	for _, vhost := range objects.Vhosts {
		objects.Exchanges = append(objects.Exchanges, predeclared(vhost.Name)...)
	}
	for _, queue := range objects.Queues {
		objects.Bindings = append(objects.Bindings, queue.DefaultBinding())
	}
	return objects, err
}

func save(ctx context.Context, tx *database.Tx, added, removed topology.Objects) error {
	return errors.Join(
		raiseRevision(ctx, tx),
		vhostTable.save(ctx, tx, added.Vhosts, removed.Vhosts),
		exchangeTable.save(ctx, tx, added.Exchanges, removed.Exchanges),
		queueTable.save(ctx, tx, added.Queues, removed.Queues),
		bindingTable.save(ctx, tx, added.Bindings, removed.Bindings),
	)
}

func (t *table[T]) load(ctx context.Context, tx *sql.Tx, into *[]*T) error {
	rows, err := tx.QueryContext(ctx, t.selectAll)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		object, err := t.scan(rows)
		if err != nil {
			return err
		}
		*into = append(*into, object)
	}
	return rows.Err()
}

func (t *table[T]) save(ctx context.Context, tx *database.Tx, added, removed []*T) error {
	if err := t.run(ctx, tx, t.remove, removed, func(row []any) []any { return row[:t.keyColumns] }); err != nil {
		return err
	}
	return t.run(ctx, tx, t.upsert, added, func(row []any) []any { return row })
}

func (t *table[T]) run(ctx context.Context, tx *database.Tx, query string, objects []*T, columns func(row []any) []any) error {
	rows := make([][]any, 0, len(objects))
	for _, object := range objects {
		if row := t.row(object); row != nil {
			rows = append(rows, columns(row))
		}
	}
	return tx.ExecEach(ctx, query, rows)
}
