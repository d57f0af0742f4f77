package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
)

type usageCommand struct {
	Tenant string       `placeholder:"NAME" help:"Only this tenant, by name or UUID."`
	Class  []string     `placeholder:"NAME" help:"Only these classes: produce, consume, queue_admin, read, gated."`
	Since  pastTime     `placeholder:"TIME" help:"From this minute on: 2h, 7d, 2027-01-31 (UTC) or 2027-01-31T09:00:00+01:00."`
	Until  pastTime     `placeholder:"TIME" help:"Only the minutes that begin before this time."`
	By     usage.Period `enum:"minute,hour,day,month" default:"day" placeholder:"PERIOD" help:"Sum by minute, hour, day or month, in UTC (default: ${default})."`
	JSON   bool         `name:"json" xor:"format" help:"Print the result as JSON."`
	CSV    bool         `name:"csv" xor:"format" help:"Print CSV for a spreadsheet."`
}

func (*usageCommand) Help() string {
	return `There is a row for each period, tenant and class with traffic. Messages are those that the broker stored or, in the class consume, delivered. Requests that the gateway refused are not counted. A running server stores its counts every three seconds.

Examples:

    mqgate usage --tenant acme --since 2h --by minute
    mqgate usage --since 2027-01-01 --until 2027-02-01 --by month --csv`
}

type usageRow struct {
	Period time.Time `json:"period"`
	// Tenant is the UUID again for one that is no longer configured.
	Tenant   string `json:"tenant"`
	TenantID string `json:"tenant_id"`
	Class    string `json:"class"`
	usage.Counts
}

func (c *usageCommand) Run(ctx context.Context, call *invocation) error {
	settings, err := config.InspectData(call.configPath)
	if err != nil {
		return err
	}
	query, err := c.query(settings.Directory)
	if err != nil {
		return err
	}
	rows, err := readUsage(ctx, settings, query)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		call.stderr.Printf("No usage matches.\n")
	}
	return c.print(call, nameTenants(rows, settings.Directory))
}

func (c *usageCommand) query(directory *identity.Directory) (usage.Query, error) {
	query := usage.Query{From: time.Time(c.Since).Truncate(time.Minute), To: time.Time(c.Until), By: c.By}
	if !query.To.IsZero() && !query.To.After(time.Time(c.Since)) {
		return query, errors.New("--until must be later than --since")
	}
	for _, name := range c.Class {
		class, err := usage.ParseClass(name)
		if err != nil {
			return query, err
		}
		query.Classes = append(query.Classes, class)
	}
	if tenant := directory.Tenant(c.Tenant); tenant != nil {
		query.Tenant = tenant.ID
	} else if id, err := uuid.Parse(c.Tenant); err == nil {
		query.Tenant = id.String()
	} else if c.Tenant != "" {
		return query, fmt.Errorf("no tenant is named %q; one that was removed goes by its UUID", c.Tenant)
	}
	return query, nil
}

func readUsage(ctx context.Context, settings *config.Config, query usage.Query) ([]usage.Row, error) {
	db, err := node.ReadDatabase(ctx, settings)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer db.Close()
	return ledger.NewUsage(db).Report(ctx, query)
}

func nameTenants(rows []usage.Row, directory *identity.Directory) []usageRow {
	names := make(map[string]string, len(directory.Tenants))
	for _, tenant := range directory.Tenants {
		names[tenant.ID] = tenant.Name
	}
	named := make([]usageRow, len(rows))
	for i, row := range rows {
		named[i] = usageRow{time.Unix(row.Start, 0).UTC(), cmp.Or(names[row.Tenant], row.Tenant), row.Tenant, row.Class.String(), row.Counts}
	}
	slices.SortStableFunc(named, func(a, b usageRow) int { return cmp.Or(a.Period.Compare(b.Period), cmp.Compare(a.Tenant, b.Tenant)) })
	return named
}

var periodLayouts = map[usage.Period]string{
	usage.Minute: "2006-01-02 15:04", usage.Hour: "2006-01-02 15:04", usage.Day: time.DateOnly, usage.Month: "2006-01",
}

func (c *usageCommand) print(call *invocation, rows []usageRow) error {
	switch {
	case c.JSON:
		return call.stdout.JSON(rows)
	case c.CSV:
		file := call.stdout.CSV("period", "tenant", "tenant_id", "class", "requests", "messages", "bytes_in", "bytes_out")
		for _, row := range rows {
			file.Row(row.withCounts(row.Period.Format(time.RFC3339), row.Tenant, row.TenantID, row.Class)...)
		}
		return file.Flush()
	case len(rows) == 0:
		return nil
	}
	table := call.stdout.Table("PERIOD (UTC)", "TENANT", "CLASS", "REQUESTS", "MESSAGES", "BYTES IN", "BYTES OUT").AlignRight(3, 4, 5, 6)
	for _, row := range rows {
		table.Row(row.withCounts(row.Period.Format(periodLayouts[c.By]), row.Tenant, row.Class)...)
	}
	return table.Flush()
}

func (r usageRow) withCounts(fields ...string) []string {
	for _, count := range [...]int64{r.Requests, r.Messages, r.BytesIn, r.BytesOut} {
		fields = append(fields, strconv.FormatInt(count, 10))
	}
	return fields
}
