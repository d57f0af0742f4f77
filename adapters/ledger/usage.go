package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/usage"
)

const (
	foldTimeout = 2 * time.Minute
	// batchMemory is how long a folded batch is known for a repeat. The last of
	// each sender is known for good: its node may be down, and not know that it arrived.
	batchMemory = 24 * time.Hour

	appendBatch = `INSERT INTO usage_journal (batch, lines) VALUES ($1, $2) ON CONFLICT DO NOTHING`
	// A sender's later ids lie between this one and its name followed by a letter.
	forgetBatches = `DELETE FROM usage_journal WHERE folded_at > 0 AND folded_at < $1 AND EXISTS (
		SELECT 1 FROM usage_journal AS later
		WHERE later.batch > usage_journal.batch AND later.batch < substr(usage_journal.batch, 1, $2) || 'z')`
)

// errFolded rolls back a fold that another node's has overtaken.
var errFolded = errors.New("folded already")

// Usage is the metered traffic of all tenants.
type Usage struct {
	db *sql.DB
}

// NewUsage returns the usage in db.
func NewUsage(db *sql.DB) *Usage { return &Usage{db: db} }

// Append adds rows to the usage of their minutes, in one write however many
// they are. Repeating a batch under the same id adds nothing. The ids are those of
// a [usage.BatchIDs], and a batch is sent only once the one before is known to be stored.
func (u *Usage) Append(ctx context.Context, batch string, rows []usage.Row) error {
	return u.appendLines(ctx, batch, journalLines(rows))
}

func (u *Usage) appendLines(ctx context.Context, batch, lines string) error {
	_, err := u.db.ExecContext(ctx, appendBatch, batch, lines)
	if err != nil {
		return fmt.Errorf("storing usage: %w", err)
	}
	return nil
}

// KeepFolding calls [Usage.Fold] until ctx ends. The period trades the
// journal's size against how often each hour's row is rewritten.
func (u *Usage) KeepFolding(ctx context.Context, period time.Duration, log *slog.Logger) {
	// The first one comes early, so that a node which keeps restarting folds too.
	for wait := period / 10; ; wait = period {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := u.Fold(ctx); err != nil && ctx.Err() == nil {
			log.Error("the usage journal keeps growing", "error", err)
		}
	}
}

const (
	addToHour = `INSERT INTO usage_hours (hour, tenant, class, requests, messages, bytes_in, bytes_out, minutes)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (hour, tenant, class) DO UPDATE SET
		requests = usage_hours.requests + excluded.requests, messages = usage_hours.messages + excluded.messages,
		bytes_in = usage_hours.bytes_in + excluded.bytes_in, bytes_out = usage_hours.bytes_out + excluded.bytes_out,
		minutes = usage_hours.minutes || excluded.minutes`
	addToMonth = `INSERT INTO usage_months (month, tenant, published) VALUES ($1, $2, $3)
		ON CONFLICT (month, tenant) DO UPDATE SET published = usage_months.published + excluded.published`
)

// Fold moves the journal into the tables of hours and months. It changes no sum.
func (u *Usage) Fold(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, foldTimeout)
	defer cancel()
	// Summing comes before the transaction, which holds up all other writers.
	var (
		batch, lines string
		batches      []string
		minutes      = sums{}
	)
	// In one order, so that nodes which fold at once do not lock each other out.
	err := eachRow(ctx, u.db, `SELECT batch, lines FROM usage_journal WHERE folded_at = 0 ORDER BY batch`, nil, []any{&batch, &lines}, func() error {
		batches = append(batches, batch)
		return eachJournalLine(lines, minutes.add)
	})
	if err == nil && len(batches) > 0 {
		err = u.replace(ctx, batches, minutes.rows())
	}
	if err != nil && !errors.Is(err, errFolded) {
		return fmt.Errorf("folding the usage journal: %w", err)
	}
	return nil
}

func (u *Usage) replace(ctx context.Context, batches []string, minutes []usage.Row) error {
	hours, months := hourArgs(minutes), monthArgs(minutes)
	now := time.Now()
	return database.Write(ctx, u.db, func(tx *database.Tx) error {
		const take = `UPDATE usage_journal SET lines = '', folded_at = $2 WHERE batch = $1 AND folded_at = 0 RETURNING batch`
		for _, batch := range batches {
			if err := tx.QueryRowContext(ctx, take, batch, now.Unix()).Scan(&batch); errors.Is(err, sql.ErrNoRows) {
				return errFolded
			} else if err != nil {
				return err
			}
		}
		if err := tx.ExecEach(ctx, addToHour, hours); err != nil {
			return err
		}
		if err := tx.ExecEach(ctx, addToMonth, months); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, forgetBatches, now.Add(-batchMemory).Unix(), usage.SenderLength)
		return err
	})
}

func hourArgs(minutes []usage.Row) (args [][]any) {
	hours, lines := sums{}, map[sumKey][]byte{}
	for _, minute := range minutes {
		hour := minute
		hour.Start = usage.Hour.Start(minute.Start)
		hours.add(hour)
		lines[keyOf(hour)] = appendMinuteLine(lines[keyOf(hour)], (minute.Start-hour.Start)/60, minute.Counts)
	}
	for _, h := range hours.rows() {
		args = append(args, []any{h.Start, h.Tenant, h.Class.String(), h.Requests, h.Messages, h.BytesIn, h.BytesOut, string(lines[keyOf(h)])})
	}
	return args
}

func monthArgs(minutes []usage.Row) (args [][]any) {
	months := sums{}
	for _, minute := range minutes {
		if minute.Class.Publishes() && minute.Messages > 0 {
			months.add(usage.Row{Tenant: minute.Tenant, Start: usage.Month.Start(minute.Start), Counts: minute.Counts})
		}
	}
	for _, month := range months.rows() {
		args = append(args, []any{month.Start, month.Tenant, month.Messages})
	}
	return args
}

type sumKey struct {
	tenant string
	start  int64
	class  usage.Class
}

func keyOf(row usage.Row) sumKey { return sumKey{row.Tenant, row.Start, row.Class} }

// sums adds up rows of the same tenant, start and class.
type sums map[sumKey]*usage.Row

func (s sums) add(row usage.Row) {
	if sum := s[keyOf(row)]; sum != nil {
		sum.Add(row.Counts)
		return
	}
	first := row
	first.Tenant = strings.Clone(row.Tenant) // or it would keep its whole batch alive
	s[keyOf(first)] = &first
}

// rows is in order of start, tenant and class.
func (s sums) rows() []usage.Row {
	rows := make([]usage.Row, 0, len(s))
	for _, row := range s {
		rows = append(rows, *row)
	}
	slices.SortFunc(rows, func(a, b usage.Row) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), strings.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Class, b.Class))
	})
	return rows
}
