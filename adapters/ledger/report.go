package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mqgate/mqgate/domain/usage"
)

// read gives work one view of the journal and the tables, whatever is folded meanwhile.
func (u *Usage) read(ctx context.Context, journal func(usage.Row), tables func(*sql.Tx) error) error {
	tx, err := u.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err == nil {
		defer func() { _ = tx.Rollback() }()
		var lines string
		err = eachRow(ctx, tx, `SELECT lines FROM usage_journal WHERE folded_at = 0`, nil, []any{&lines}, func() error {
			return eachJournalLine(lines, journal)
		})
	}
	if err == nil {
		err = tables(tx)
	}
	if err != nil {
		return fmt.Errorf("reading usage: %w", err)
	}
	return nil
}

// Published gives, by tenant, the messages stored in the month of now.
func (u *Usage) Published(ctx context.Context, now time.Time) (map[string]int64, error) {
	month, journal := usage.Month.Start(now.Unix()), sums{}
	published := map[string]int64{}
	err := u.read(ctx, func(row usage.Row) {
		if row.Class.Publishes() && usage.Month.Start(row.Start) == month {
			journal.add(usage.Row{Tenant: row.Tenant, Counts: row.Counts})
		}
	}, func(tx *sql.Tx) error {
		var (
			tenant   string
			messages int64
		)
		const query = `SELECT tenant, published FROM usage_months WHERE month = $1`
		return eachRow(ctx, tx, query, []any{month}, []any{&tenant, &messages}, func() error {
			published[tenant] = messages
			return nil
		})
	})
	for _, row := range journal {
		published[row.Tenant] += row.Messages
	}
	return published, err
}

// Report returns the usage that the query selects, in order of start, tenant and class.
func (u *Usage) Report(ctx context.Context, query usage.Query) ([]usage.Row, error) {
	r := report{Query: query, to: math.MaxInt64, sums: sums{}}
	if !query.From.IsZero() {
		r.from = max(0, query.From.Unix())
	}
	if !query.To.IsZero() {
		r.to = query.To.Unix()
	}
	err := u.read(ctx, r.add, func(tx *sql.Tx) error { return r.addHours(ctx, tx) })
	return r.sums.rows(), err
}

type report struct {
	usage.Query
	from, to int64
	sums     sums
}

func (r *report) add(row usage.Row) {
	if row.Start < r.from || row.Start >= r.to || (r.Tenant != "" && row.Tenant != r.Tenant) {
		return
	}
	if len(r.Classes) == 0 || slices.Contains(r.Classes, row.Class) {
		row.Start = r.By.Start(row.Start)
		r.sums.add(row)
	}
}

func (r *report) addHours(ctx context.Context, tx *sql.Tx) error {
	// An hour's minutes are read only where its sums will not do.
	wholeFrom, wholeTo := r.from, r.to-3600
	if r.By == usage.Minute {
		wholeTo = -1
	}
	query := `SELECT hour, tenant, class, requests, messages, bytes_in, bytes_out,
		CASE WHEN hour >= $3 AND hour <= $4 THEN '' ELSE minutes END
		FROM usage_hours WHERE hour >= $1 AND hour < $2`
	args := []any{usage.Hour.Start(r.from), r.to, wholeFrom, wholeTo}
	if r.Tenant != "" {
		query, args = query+` AND tenant = $5`, append(args, r.Tenant)
	}

	var (
		hour           usage.Row
		class, minutes string
	)
	into := []any{&hour.Start, &hour.Tenant, &class, &hour.Requests, &hour.Messages, &hour.BytesIn, &hour.BytesOut, &minutes}
	return eachRow(ctx, tx, query, args, into, func() (err error) {
		if hour.Class, err = usage.ParseClass(class); err != nil {
			return err
		}
		if minutes == "" {
			r.add(hour)
		}
		return eachMinuteLine(hour, minutes, r.add)
	})
}
