package analysis

import (
	"cmp"
	"context"
	"fmt"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// Archive opens what an audit log has kept of the past: revisions, directories
// and sets of names. It knows those that were there when it was opened, and
// serves one goroutine.
type Archive struct {
	// History lists what went live when.
	History *audit.History

	reader *audit.Fleet
	// end is a place that the history reaches to. Later records may name what it lacks.
	end         audit.Place
	revisions   recent[string, *engine.Revision]
	directories recent[string, *identity.Directory]
	catalogs    recent[string, *engine.Catalog]
}

// OpenArchive reads a log's history.
func OpenArchive(ctx context.Context, reader *audit.Reader) (*Archive, error) {
	return OpenFleetArchive(ctx, audit.NewFleet(reader, nil))
}

// OpenFleetArchive reads the history of all a fleet's logs.
func OpenFleetArchive(ctx context.Context, reader *audit.Fleet) (*Archive, error) {
	end, err := reader.End(ctx)
	if err != nil {
		return nil, err
	}
	history, err := reader.History(ctx)
	if err != nil {
		return nil, err
	}
	a := &Archive{History: history, reader: reader, end: end}
	a.revisions.limit, a.directories.limit, a.catalogs.limit = 4, 4, 16
	return a, nil
}

// recent is a cache that is emptied when it is full. Records come in the order
// of time, so what is old is seldom wanted again.
type recent[K comparable, V any] struct {
	limit  int
	values map[K]V
}

func (r *recent[K, V]) get(key K, load func() (V, error)) (V, error) {
	value, found := r.values[key]
	if found {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	if r.values == nil || len(r.values) >= r.limit {
		r.values = map[K]V{}
	}
	r.values[key] = value
	return value, nil
}

func open[T any](a *Archive, kind audit.ArchiveKind, version string, parse func([]byte) (*T, error)) (*T, error) {
	content, err := a.History.Content(kind, version)
	if err != nil {
		return nil, fmt.Errorf("opening %s %s: %w", kind, version, err)
	}
	return parse(content)
}

// Revision returns a revision that once went live.
func (a *Archive) Revision(id string) (*engine.Revision, error) {
	return a.revisions.get(id, func() (*engine.Revision, error) { return open(a, audit.ArchiveRevision, id, engine.OpenRevision) })
}

func (a *Archive) directory(version string) (*identity.Directory, error) {
	return a.directories.get(version, func() (*identity.Directory, error) {
		return open(a, audit.ArchiveDirectory, version, identity.OpenArchive)
	})
}

func (a *Archive) catalog(version string) (*engine.Catalog, error) {
	return a.catalogs.get(version, func() (*engine.Catalog, error) {
		names, err := a.History.Names(version)
		if err != nil {
			return nil, err
		}
		return engine.OpenCatalog(names)
	})
}

// Policy returns a revision with a directory, as a record or the history names them.
func (a *Archive) Policy(basis audit.Basis, listeners Listeners) (*Policy, error) {
	revision, err := a.Revision(basis.Revision)
	if err != nil {
		return nil, err
	}
	directory, err := a.directory(basis.Directory)
	if err != nil {
		return nil, err
	}
	return NewPolicy(engine.NewState(revision, directory), listeners)
}

// catalogsOf returns the catalogs that a record's lists were made of.
func (a *Archive) catalogsOf(lists []audit.List) (catalogs map[string]*engine.Catalog, err error) {
	for _, list := range lists {
		if catalogs == nil {
			catalogs = make(map[string]*engine.Catalog, len(lists))
		}
		if catalogs[list.Of], err = a.catalog(list.Names); err != nil {
			return nil, err
		}
	}
	return catalogs, nil
}

const (
	// searchedForLists is how many of the management API's newest records may hold the latest lists.
	searchedForLists = 20_000
	maxNamed         = 1 << 20
)

// Catalogs returns the latest archived version of each list.
func (a *Archive) Catalogs(ctx context.Context) (map[string]*engine.Catalog, error) {
	records, err := a.reader.Newest(ctx, audit.Filter{Surface: input.Management, Result: audit.Allowed, To: a.end}, searchedForLists)
	if err != nil {
		return nil, err
	}
	var latest []audit.List
	seen := map[string]bool{}
	for _, record := range records {
		for _, list := range record.Lists {
			if !seen[list.Of] {
				seen[list.Of], latest = true, append(latest, list)
			}
		}
	}
	return a.catalogsOf(latest)
}

// AddNamed adds the objects of the requests that pass a filter. Those that
// were refused count too, since a candidate may let them through.
func (a *Archive) AddNamed(ctx context.Context, known *Known, filter audit.Filter, progress Progress) error {
	filter.To = a.end
	read, added := 0, 0
	for record, err := range a.reader.Records(ctx, filter) {
		if err != nil {
			return err
		}
		for _, object := range record.Objects {
			if object.Kind == "" || object.Every || record.Caller.Value.Principal.Kind == identity.KindAnonymous {
				continue
			}
			scope := vhostPrefix + cmp.Or(object.Vhost, record.Vhost)
			if record.Route.Value.Surface == input.Gateway {
				scope = tenantPrefix + record.Caller.Value.Tenant.Name
			}
			if known.add(Place{scope, object.Kind}, object.Name) {
				added++
			}
		}
		if read++; added > maxNamed {
			known.CutAt = record.Time
			break
		}
		progress.tell(read, 0)
	}
	return nil
}
