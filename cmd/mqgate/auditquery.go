package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

const (
	// followBacklog is how many records come before the news, as with tail -f.
	followBacklog = 10
	// maxQueryLimit bounds what is held in memory to be put in order.
	maxQueryLimit = 100_000
	// maxDamageShown keeps a ruined segment from burying the result.
	maxDamageShown = 10
)

type auditQueryCommand struct {
	Since     pastTime `placeholder:"TIME" help:"From this time on: 2h, 7d, 2027-01-31 (UTC) or 2027-01-31T09:00:00+01:00."`
	Until     pastTime `placeholder:"TIME" help:"Before this time."`
	Principal string   `placeholder:"KIND:NAME" help:"The caller, as in user:alice, key:acme-* or anonymous."`
	Tenant    string   `placeholder:"NAME" help:"The caller's tenant."`
	Vhost     string   `placeholder:"NAME" help:"A vhost that the request names."`
	Object    string   `placeholder:"KIND:NAME" help:"An object that the request names, as in queue:payroll.*."`
	Surface   string   `enum:",management,gateway,wire,admin" default:"" placeholder:"NAME" help:"management, gateway, wire or admin."`
	Class     string   `placeholder:"NAME" help:"The route's class, as \"mqgate routes\" prints it."`
	Outcome   string   `enum:",allowed,refused,limited" default:"" placeholder:"WORD" help:"allowed, refused, or limited for only the refusals by a limit."`
	ID        string   `placeholder:"ID" help:"The record of an X-Decision-Id header. With --type all, also its outcome."`
	Type      []string `enum:"all,decision,outcome,shadow,summary,live,archive,retention,segment,checkpoint" default:"decision" placeholder:"TYPE" help:"The types of record: ${enum} (default: ${default})."`

	Limit  int  `short:"n" placeholder:"N" help:"Only the newest N."`
	Follow bool `short:"f" help:"Go on printing records as they are written."`
	JSON   bool `name:"json" xor:"format" help:"Print one JSON object a line, with the policy's input."`
	CSV    bool `name:"csv" xor:"format" help:"Print CSV for a spreadsheet."`
	auditDirFlag
}

func (*auditQueryCommand) Help() string {
	return `Records come oldest first and must meet every condition. In a principal, tenant, vhost or object, * stands for any run of characters. The server may be running. In a fleet, every node's log is searched.

Examples:

	mqgate audit query --since 2h --outcome refused
	mqgate audit query --object queue:payroll.eu --since 2027-01-05 --until 2027-01-06 --csv
	mqgate audit query --follow --tenant acme --json`
}

func (c *auditQueryCommand) Run(ctx context.Context, call *invocation) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	logs, _, err := c.open(ctx, call)
	if err != nil {
		return err
	}
	search := auditSearch{reader: logs, printer: c.printer(call.stdout), stderr: call.stderr}
	if c.Follow {
		return search.follow(ctx, filter, c.Limit)
	}
	if err := search.printPast(ctx, filter, c.Limit); err != nil {
		return err
	}
	if search.damaged > 0 {
		return fmt.Errorf("%w: %s of the log could not be read; \"mqgate audit verify\" says more", errFinding, output.Count(search.damaged, "part"))
	}
	if search.printed == 0 && c.ID != "" {
		return fmt.Errorf("%w: no matching record has the id %s", errFinding, c.ID)
	}
	if search.printed == 0 && !c.JSON && !c.CSV {
		call.stderr.Printf("No record matches.\n")
	}
	search.mentionSummaries(ctx, filter)
	return nil
}

func (c *auditQueryCommand) filter() (filter audit.Filter, err error) {
	filter = audit.Filter{
		Since: time.Time(c.Since), Until: time.Time(c.Until),
		Principal: c.Principal, Tenant: c.Tenant, Vhost: c.Vhost, Object: c.Object,
		Surface: input.Surface(c.Surface), Class: input.Class(c.Class), Result: audit.Result(c.Outcome),
		Types: slices.DeleteFunc(audit.Types(), func(t audit.Type) bool {
			return !slices.Contains(c.Type, "all") && !slices.Contains(c.Type, string(t))
		}),
	}
	// A slip here would match nothing, which an auditor could take for an answer.
	switch {
	case !hasKind(c.Principal, "user:", "key:", "token:", "admin:") && c.Principal != "open" && c.Principal != "anonymous":
		return filter, fmt.Errorf("--principal %q: want user:NAME, key:NAME, token:NAME, admin:NAME, open or anonymous", c.Principal)
	case !hasKind(c.Object, "queue:", "exchange:"):
		return filter, fmt.Errorf("--object %q: want queue:NAME or exchange:NAME", c.Object)
	case !filter.Until.IsZero() && !filter.Since.Before(filter.Until):
		return filter, errors.New("--since must be before --until; a date stands for its start")
	case c.Limit < 0 || c.Limit > maxQueryLimit:
		return filter, fmt.Errorf("--limit %d: want 1 to %d, or use --since", c.Limit, maxQueryLimit)
	case c.ID != "":
		filter.ID, err = audit.ParseID(c.ID)
	}
	if len(filter.Types) == 1 && filter.Types[0] == audit.TypeDecision {
		filter.Through = filter.ID
	}
	return filter, err
}

func hasKind(pattern string, kinds ...string) bool {
	return pattern == "" || slices.ContainsFunc(append(kinds, "*"), func(kind string) bool { return strings.HasPrefix(pattern, kind) })
}

// auditSearch is one run of the query command.
type auditSearch struct {
	reader           *audit.Fleet
	printer          recordPrinter
	stderr           *output.Stream
	printed, damaged int
}

func (s *auditSearch) printPast(ctx context.Context, filter audit.Filter, limit int) error {
	// This fails where there is no log, which is not the same as damage.
	if _, err := s.reader.Newest(ctx, filter, 0); err != nil {
		return err
	}
	if limit == 0 {
		return s.print(s.reader.Records(ctx, filter), false)
	}
	records, err := s.reader.Newest(ctx, filter, limit)
	return s.print(func(yield func(*audit.Record, error) bool) {
		for _, record := range slices.Backward(records) {
			if !yield(record, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}, false)
}

func (s *auditSearch) follow(ctx context.Context, filter audit.Filter, limit int) (err error) {
	if limit == 0 && filter.Since.IsZero() {
		limit = followBacklog
	}
	past, news := filter, filter
	if past.To, err = s.reader.End(ctx); err != nil {
		return err
	}
	if news.From = past.To; past.To != "" {
		if err := s.printPast(ctx, past, limit); err != nil {
			return err
		}
	}
	return s.print(s.reader.Follow(ctx, news), true)
}

func (s *auditSearch) print(records iter.Seq2[*audit.Record, error], atOnce bool) error {
	for record, err := range records {
		if errors.Is(err, audit.ErrNewerFormat) || errors.Is(err, os.ErrPermission) || errors.Is(err, audit.ErrDepot) && !atOnce {
			return errors.Join(s.printer.flush(), err)
		}
		if err != nil {
			if s.damaged++; s.damaged <= maxDamageShown {
				s.stderr.Printf("mqgate: %s\n", output.Safe(err.Error()))
			}
			continue
		}
		s.printed++
		if err = s.printer.print(record); err == nil && atOnce {
			err = s.printer.flush()
		}
		if err != nil {
			return err
		}
	}
	return s.printer.flush()
}

// mentionSummaries keeps a list of refusals from passing for all of them.
func (s *auditSearch) mentionSummaries(ctx context.Context, filter audit.Filter) {
	if !slices.Contains(filter.Types, audit.TypeDecision) || slices.Contains(filter.Types, audit.TypeSummary) || !filter.ID.IsZero() || filter.Result == audit.Allowed {
		return
	}
	filter.Types = []audit.Type{audit.TypeSummary}
	filter.Vhost, filter.Object, filter.Surface, filter.Class, filter.Result = "", "", "", "", ""
	count := 0
	for record, err := range s.reader.Records(ctx, filter) {
		if err == nil { // the search itself has reported damage
			count += record.Summary.Count
		}
	}
	if count > 0 {
		s.stderr.Printf("In this time, floods of refusals left %s counted only in summaries: see --type summary.\n", output.Count(count, "request"))
	}
}
