package embedded

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/mqgate/mqgate/adapters/database"
)

// Move adds a single node's topology to a fleet's, and counts its stored
// objects. Where both have an object of the same name, the fleet's stays.
func Move(ctx context.Context, from *sql.DB, to *database.Tx) (objects int, err error) {
	revision, err := lockRevision(ctx, to)
	if err == nil && revision == 1 {
		// Nobody chose the default vhost of a topology that was never changed.
		_, err = to.ExecContext(ctx, "DELETE FROM topology_vhosts")
	}
	if err == nil {
		err = raiseRevision(ctx, to)
	}
	for _, table := range []struct{ name, columns, values string }{
		{"topology_vhosts", "name, description, tags, default_queue_type", "$1, $2, $3, $4"},
		{"topology_exchanges", "vhost, name, type, durable, auto_delete, internal, arguments", "$1, $2, $3, $4, $5, $6, $7"},
		{"topology_queues", "vhost, name, type, durable, auto_delete, arguments", "$1, $2, $3, $4, $5, $6"},
		{"topology_bindings", "id, vhost, source, destination_type, destination, routing_key, arguments", "$1, $2, $3, $4, $5, $6, $7"},
	} {
		if err != nil {
			break
		}
		var count int
		count, err = to.Copy(ctx, from, fmt.Sprintf("SELECT %s FROM %s", table.columns, table.name),
			fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT DO NOTHING", table.name, table.columns, table.values))
		objects += count
	}
	if err != nil {
		return 0, fmt.Errorf("moving the topology: %w", err)
	}
	return objects, nil
}
