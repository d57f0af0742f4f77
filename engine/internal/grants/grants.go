// Package grants decides objects with Casbin. Enforce is linear in the lines,
// so Casbin is given only those that can match the caller, scope and name, and
// its answers are remembered.
package grants

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/casbin/casbin/v2/rbac"
	defaultrolemanager "github.com/casbin/casbin/v2/rbac/default-role-manager"

	"github.com/mqgate/mqgate/engine/internal/memo"
)

// Self is the subject by which the Rego means the caller's own name.
const Self = "self"

// Grants is a loaded grants file. It is safe for concurrent use.
type Grants struct {
	bySubject map[string]*subjectLines
	count     int

	// rolesMu guards roles, whose look-ups write.
	rolesMu sync.Mutex
	roles   rbac.RoleManager
	// linked are the subjects that a `g` line starts from.
	linked map[string]bool

	enforcers   sync.Pool
	answers     *memo.Table[answer]
	evaluations atomic.Uint64
}

// Load reads a model and a grants file. inRego tells whether the Rego mentions
// a word, and so may hand it out as a subject.
func Load(model, file string, inRego func(word string) bool) (*Grants, error) {
	if err := checkModel(model); err != nil {
		return nil, err
	}
	parsed := parse(file)
	if parsed.checkSubjects(inRego); len(parsed.faults) > 0 {
		return nil, errors.Join(parsed.faults...)
	}
	g := &Grants{
		bySubject: indexLines(parsed.lines),
		count:     len(parsed.lines) + len(parsed.links),
		roles:     defaultrolemanager.NewRoleManagerImpl(math.MaxInt),
		linked:    make(map[string]bool, len(parsed.links)),
		answers:   memo.New[answer](1 << 18),
	}
	for _, link := range parsed.links {
		g.linked[link.member] = true
		if err := g.roles.AddLink(link.member, link.role); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", File, link.number, err)
		}
	}
	return g, nil
}

// Len is the number of `p` and `g` lines.
func (g *Grants) Len() int { return g.count }

// Evaluations counts the answers that Casbin worked out because none was remembered.
func (g *Grants) Evaluations() uint64 { return g.evaluations.Load() }

// Hold fills a new holding with the lines of a caller's subjects, and of the
// roles that they lead to, in one scope. own is what [Self] stands for.
func (g *Grants) Hold(holding *Holding, subjects []string, own, scope string) error {
	holding.grants, holding.scope, holding.lines = g, scope, holding.few[:0]
	held := map[string]bool{}
	hold := func(subject string) {
		if lines := g.bySubject[subject]; lines != nil && !held[subject] {
			held[subject] = true
			holding.subjects = append(holding.subjects, subject)
			lines.addTo(holding)
		}
	}
	for _, subject := range subjects {
		if subject == Self {
			subject = own
		}
		hold(subject)
		roles, err := g.rolesOf(subject)
		if err != nil {
			return err
		}
		for _, role := range roles {
			hold(role)
		}
	}
	return nil
}

func (g *Grants) rolesOf(subject string) ([]string, error) {
	if !g.linked[subject] {
		return nil, nil
	}
	g.rolesMu.Lock()
	defer g.rolesMu.Unlock()
	return g.roles.GetImplicitRoles(subject)
}
