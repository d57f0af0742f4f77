package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
)

type tenantsPage struct {
	Form    url.Values
	Enabled bool
	Total   int
	Rows    []*tenantRow
	// Next is the offset of the page after, or "".
	Next string
}

type tenantRow struct {
	*identity.Tenant
	Published, Queues int64
	// Quota and QueueCap are nil where the plan has no such limit.
	Quota, QueueCap *gauge
	// Recent and Spark are of the last 24 hours.
	Recent usage.Counts
	Spark  *chart
}

func newTenantRow(tenant *identity.Tenant, published map[string]int64) *tenantRow {
	row := &tenantRow{Tenant: tenant, Published: published[tenant.ID]}
	if quota := tenant.Plan.MonthlyMessages; quota != identity.Unlimited {
		row.Quota = new(newGauge(row.Published, quota))
	}
	return row
}

func (c *console) countQueues(ctx context.Context, row *tenantRow) (err error) {
	if most := row.Plan.MaxQueues; most != identity.Unlimited {
		row.Queues, err = c.Usage.Queues(ctx, row.ID)
		row.QueueCap = new(newGauge(row.Queues, most))
	}
	return err
}

func (r *tenantRow) quotaUsed() percent { return cmp.Or(r.Quota, &gauge{}).Width }

// tenants puts first those who are nearest to their quota.
func (c *console) tenants(ctx context.Context, r *request) (*view, error) {
	page := &tenantsPage{Form: r.form, Enabled: c.Usage != nil}
	v := &view{template: "tenants", Section: "Tenants", Title: "Tenants", Page: page}
	if !page.Enabled {
		return v, nil
	}
	published, err := c.Usage.Published(ctx, r.Time)
	if err != nil {
		return nil, err
	}
	for _, tenant := range r.State.Directory.Tenants {
		if containsFold(tenant.Name, r.field("name")) {
			page.Rows = append(page.Rows, newTenantRow(tenant, published))
		}
	}
	slices.SortFunc(page.Rows, func(a, b *tenantRow) int {
		return cmp.Or(cmp.Compare(b.quotaUsed(), a.quotaUsed()), cmp.Compare(b.Published, a.Published), cmp.Compare(a.Name, b.Name))
	})
	offset, _ := strconv.Atoi(r.field("offset")) // Anything else is the first page.
	page.Total, page.Rows = len(page.Rows), page.Rows[min(max(offset, 0), len(page.Rows)):]
	if len(page.Rows) > rowsPerPage {
		page.Rows, page.Next = page.Rows[:rowsPerPage], strconv.Itoa(max(offset, 0)+rowsPerPage)
	}
	return v, c.addRecent(ctx, page.Rows, r.Time)
}

func (c *console) addRecent(ctx context.Context, rows []*tenantRow, now time.Time) error {
	t := timeline{now.Truncate(time.Hour).Add(time.Hour - day), time.Hour, 24}
	recent, err := c.Usage.Report(ctx, usage.Query{From: t.start, By: usage.Hour})
	if err != nil {
		return err
	}
	for _, row := range rows {
		requests := t.series("requests", "allowed")
		for _, used := range recent {
			if used.Tenant == row.ID {
				row.Recent.Add(used.Counts)
				requests.values[t.stepOf(time.Unix(used.Start, 0))] += float64(used.Requests)
			}
		}
		row.Spark = newChart("Requests by the hour", t, 0, requests)
		if err := c.countQueues(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

type tenantPage struct {
	*tenantRow
	Span                      string
	Keys                      []*identity.Key
	MoreKeys                  int
	Month, Requests, Messages *chart
	Classes                   []usage.Row
}

var tenantSpans = map[string]time.Duration{"1h": time.Hour, "6h": 6 * time.Hour, "24h": day, "7d": 7 * day, "30d": 30 * day}

func (c *console) tenant(ctx context.Context, r *request) (*view, error) {
	tenant := r.State.Directory.Tenant(r.Param("tenant"))
	if tenant == nil || c.Usage == nil {
		return nil, &problem{fasthttp.StatusNotFound, fmt.Sprintf("the gateway serves no tenant %q", r.Param("tenant")), "It may have been renamed or removed: the history under Policy shows when."}
	}
	page := &tenantPage{Span: cmp.Or(r.field("span"), "1h")}
	if tenantSpans[page.Span] == 0 {
		return nil, badInput(fmt.Errorf("span %q: want 1h, 6h, 24h, 7d or 30d", page.Span), "")
	}
	for _, key := range r.State.Directory.Keys {
		if key.Tenant == tenant {
			page.Keys = append(page.Keys, key)
		}
	}
	if len(page.Keys) > maxAccessRows {
		page.Keys, page.MoreKeys = page.Keys[:maxAccessRows], len(page.Keys)-maxAccessRows
	}
	published, err := c.Usage.Published(ctx, r.Time)
	if err != nil {
		return nil, err
	}
	page.tenantRow = newTenantRow(tenant, published)
	if err := cmp.Or(c.countQueues(ctx, page.tenantRow), page.chartMonth(ctx, c.Usage, r.Time), page.chartRates(ctx, c.Usage, r.Time)); err != nil {
		return nil, err
	}
	return &view{template: "tenant", Section: "Tenants", Title: "Tenant " + visible(tenant.Name), Page: page}, nil
}

func (p *tenantPage) chartMonth(ctx context.Context, store Usage, now time.Time) error {
	start := time.Unix(usage.Month.Start(now.Unix()), 0).UTC()
	t := timeline{start, day, start.AddDate(0, 1, -1).Day()}
	rows, err := store.Report(ctx, usage.Query{Tenant: p.ID, From: start, By: usage.Day})
	soFar := t.series("published so far", "allowed")
	for _, row := range rows {
		for step := t.stepOf(time.Unix(row.Start, 0)); row.Class.Publishes() && step <= t.stepOf(now); step++ {
			soFar.values[step] += float64(row.Messages)
		}
	}
	p.Month = newChart("Messages this month, added up", t, float64(p.Plan.MonthlyMessages), soFar)
	return err
}

func (p *tenantPage) chartRates(ctx context.Context, store Usage, now time.Time) error {
	t, by := newTimeline(now.Add(-tenantSpans[p.Span]), now), usage.Minute
	if t.step >= time.Hour {
		by = usage.Hour
	}
	rows, err := store.Report(ctx, usage.Query{Tenant: p.ID, From: t.start, By: by})
	requests, messages := t.series("requests a second", "allowed"), t.series("messages a second", "allowed")
	p.Classes = make([]usage.Row, usage.Classes)
	for _, row := range rows {
		step := t.stepOf(time.Unix(row.Start, 0))
		if requests.values[step] += float64(row.Requests) / t.step.Seconds(); row.Class.Publishes() {
			messages.values[step] += float64(row.Messages) / t.step.Seconds()
		}
		p.Classes[row.Class].Class = row.Class
		p.Classes[row.Class].Add(row.Counts)
	}
	p.Classes = slices.DeleteFunc(p.Classes, func(row usage.Row) bool { return row.Counts == usage.Counts{} })
	p.Requests = newChart("Requests a second, on average", t, p.Plan.Requests.PerSecond, requests)
	p.Messages = newChart("Messages published a second, on average", t, p.Plan.Messages.PerSecond, messages)
	return err
}
