package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
)

type policyPage struct {
	Status
	Live      *engine.Revision
	LiveSince time.Time
	Directory *identity.Directory

	Changes []change
	// Older is the Through of the next page of changes.
	Older audit.ID

	ShadowDiff    []fileDiff
	Disagreements []disagreement
	// Shadows is the search that found them.
	Shadows *audit.FleetFindings
}

// change is a moment at which something went live.
type change struct {
	audit.Live
	// Before is zero for the first in the log.
	Before audit.Basis
}

// What says it in a few words.
func (c change) What() string {
	switch policy, directory := c.Revision != c.Before.Revision, c.Directory != c.Before.Directory; {
	case c.Before.Revision == "":
		return "First in the log"
	case policy && directory:
		return "Policy, and users, keys or tenants"
	case policy:
		return "Policy"
	case directory:
		return "Users, keys or tenants"
	}
	return "Restart, no change"
}

// changesOf returns them newest first.
func changesOf(history *audit.History) []change {
	changes := make([]change, len(history.Live))
	for i, live := range history.Live {
		if changes[i].Live = live; i > 0 {
			changes[i].Before = history.Live[i-1].Basis
		}
	}
	slices.Reverse(changes)
	return changes
}

func (c *console) policy(ctx context.Context, r *request) (*view, error) {
	page := &policyPage{Status: c.Status(), Live: r.State.Revision, Directory: r.State.Directory}
	v := &view{template: "policy", Section: "Policy", Title: "Policy", Page: page}
	through, err := recordID(r.field("through"))
	if err != nil {
		return nil, err
	}
	history, err := c.Logs.History(ctx)
	if err != nil {
		return v, err
	}
	page.addChanges(changesOf(history), through)
	if page.Shadow != nil {
		if page.ShadowDiff, err = diffFiles(page.Live.Files(), page.Shadow.Files(), 3); err != nil {
			return v, err
		}
	}
	const examined = 1000
	search := audit.Search{Filter: audit.Filter{Types: []audit.Type{audit.TypeShadow}, Since: r.Time.Add(-7 * day)}, Limit: examined, Budget: searchBudget}
	if page.Shadows, err = c.Logs.Search(ctx, search); err == nil {
		page.Disagreements = groupDisagreements(page.Shadows.Records)
	}
	return v, err
}

func (p *policyPage) addChanges(changes []change, through audit.ID) {
	const perPage = 20
	if i := slices.IndexFunc(changes, func(c change) bool { return c.Revision == p.Live.ID() && c.Before.Revision != c.Revision }); i >= 0 {
		p.LiveSince = changes[i].Time
	}
	p.Changes = changes[max(slices.IndexFunc(changes, func(c change) bool { return c.ID == through }), 0):]
	if len(p.Changes) > perPage {
		p.Changes, p.Older = p.Changes[:perPage], p.Changes[perPage].ID
	}
}

// disagreement counts the requests on which a shadow policy differs for the same reasons.
type disagreement struct {
	*audit.Shadow
	Count    int
	Last     time.Time
	Examples []audit.ID
}

func groupDisagreements(newestFirst []*audit.Record) (groups []disagreement) {
	const maxExamples, maxGroups = 3, 50
	places := map[string]int{}
	for _, record := range newestFirst {
		key := fmt.Sprint(*record.Shadow)
		if _, found := places[key]; !found {
			places[key], groups = len(groups), append(groups, disagreement{Shadow: record.Shadow, Last: record.Time})
		}
		group := &groups[places[key]]
		if group.Count++; group.Count <= maxExamples {
			group.Examples = append(group.Examples, record.Of)
		}
	}
	slices.SortStableFunc(groups, func(a, b disagreement) int { return b.Count - a.Count })
	return groups[:min(len(groups), maxGroups)]
}

type changePage struct {
	Change            change
	Policy, Directory []fileDiff
	// Grants is whether that layer is on, if the change switched it.
	Grants string
}

func (c *console) change(ctx context.Context, r *request) (*view, error) {
	id, err := recordID(r.Param("id"))
	if err != nil {
		return nil, err
	}
	archive, err := analysis.OpenFleetArchive(ctx, c.Logs)
	if err != nil {
		return nil, err
	}
	changes := changesOf(archive.History)
	i := slices.IndexFunc(changes, func(c change) bool { return c.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("change %s is %w", id, audit.ErrNotFound)
	}
	page := &changePage{Change: changes[i]}
	if page.Change.Before.Revision != "" {
		err = cmp.Or(page.comparePolicies(archive), page.compareDirectories(archive.History))
	}
	return &view{template: "change", Section: "Policy", Title: "Change of " + stamp(page.Change.Time), Page: page}, err
}

func (p *changePage) comparePolicies(archive *analysis.Archive) (err error) {
	if p.Change.Revision == p.Change.Before.Revision {
		return nil
	}
	before, beforeErr := archive.Revision(p.Change.Before.Revision)
	after, afterErr := archive.Revision(p.Change.Revision)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return err
	}
	if off := after.Options().WithoutGrants; off != before.Options().WithoutGrants {
		p.Grants = map[bool]string{true: "off", false: "on"}[off]
	}
	p.Policy, err = diffFiles(before.Files(), after.Files(), 3)
	return err
}

func (p *changePage) compareDirectories(history *audit.History) (err error) {
	if p.Change.Directory == p.Change.Before.Directory {
		return nil
	}
	var sides [2]map[string]string
	for i, version := range []string{p.Change.Before.Directory, p.Change.Directory} {
		var text bytes.Buffer
		content, err := history.Content(audit.ArchiveDirectory, version)
		if err := cmp.Or(err, json.Indent(&text, content, "", "  ")); err != nil {
			return err
		}
		sides[i] = map[string]string{"Users, keys, tenants and plans": text.String()}
	}
	const upToTheName = 8
	p.Directory, err = diffFiles(sides[0], sides[1], upToTheName)
	return err
}

type revisionPage struct {
	ID, File string
	Files    []string
	Lines    []sourceLine
	// Earlier and Later are lines to go on from in a long file, or "".
	Earlier, Later string
}

func (c *console) revision(ctx context.Context, r *request) (*view, error) {
	revision := r.State.Revision
	if id := strings.Clone(r.Param("revision")); id != revision.ID() {
		archive, err := analysis.OpenFleetArchive(ctx, c.Logs)
		if err != nil {
			return nil, err
		}
		if revision, err = archive.Revision(id); err != nil {
			return nil, err
		}
	}
	files := revision.Files()
	page := &revisionPage{ID: revision.ID(), Files: slices.Sorted(maps.Keys(files)), File: cmp.Or(r.form.Get("file"), "decision.rego")}
	v := &view{template: "revision", Section: "Policy", Title: "Revision " + page.ID, Page: page}
	if _, found := files[page.File]; !found {
		return v, &problem{fasthttp.StatusNotFound, fmt.Sprintf("this revision has no file %q", page.File), "Choose one from the list."}
	}
	marked, _ := strconv.Atoi(r.field("line")) // Anything else marks no line.
	page.show(slices.Collect(strings.Lines(files[page.File])), marked)
	return v, nil
}

func (p *revisionPage) show(lines []string, marked int) {
	const perPage = 1000
	first := (min(max(marked, 1), max(len(lines), 1))-1)/perPage*perPage + 1
	p.Lines = window(lines, first, first+perPage-1)
	if i := marked - first; marked > 0 && i < len(p.Lines) {
		p.Lines[i].Class = "marked"
	}
	if first > 1 {
		p.Earlier = strconv.Itoa(first - 1)
	}
	if first+perPage <= len(lines) {
		p.Later = strconv.Itoa(first + perPage)
	}
}
