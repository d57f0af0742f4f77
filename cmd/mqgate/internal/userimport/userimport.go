// Package userimport turns the users of a RabbitMQ export into configuration.
// Whatever it cannot carry over exactly, it leaves out, so that nobody gains access.
package userimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/identity"
)

// Report says what becomes of each user.
type Report struct {
	Added []string `json:"added"`
	// Unchanged users are already configured as the export has them.
	Unchanged []string   `json:"unchanged"`
	LeftOut   []Omission `json:"left_out"`
	Warnings  []string   `json:"warnings,omitempty"`
}

// Omission is an entry of the export that is not carried over.
type Omission struct {
	Line   int    `json:"line"`
	User   string `json:"user"`
	Reason string `json:"reason"`
}

type planner struct {
	Report
	current *config.Config
	// permissions are by user, and then by vhost.
	permissions map[string]map[string]config.NewPermission
}

// Plan returns the users to add to a configuration.
func Plan(export *definitions.Document, current *config.Config) ([]config.NewUser, Report) {
	p := planner{
		Report:      Report{Added: []string{}, Unchanged: []string{}, LeftOut: []Omission{}},
		current:     current,
		permissions: make(map[string]map[string]config.NewPermission),
	}
	// As in RabbitMQ's own import, a later entry replaces an earlier one.
	last := make(map[string]int)
	for i, entry := range export.Users {
		last[entry.Value.Name], p.permissions[entry.Value.Name] = i, make(map[string]config.NewPermission)
	}
	for _, entry := range export.Permissions {
		p.notePermission(entry)
	}
	for _, entry := range export.Unsupported {
		p.noteUnsupported(entry)
	}
	var users []config.NewUser
	for i, entry := range export.Users {
		if last[entry.Value.Name] != i {
			p.leaveOut(entry.Line, entry.Value.Name, "left out: a later entry has the same name")
		} else if user, err := p.convert(entry); err != nil {
			p.leaveOut(entry.Line, entry.Value.Name, "left out: %v", err)
		} else if user != nil {
			users, p.Added = append(users, *user), append(p.Added, user.Name)
		}
	}
	slices.SortStableFunc(p.LeftOut, func(a, b Omission) int { return cmp.Compare(a.Line, b.Line) })
	return users, p.Report
}

func (p *planner) leaveOut(line int, user, format string, args ...any) {
	p.LeftOut = append(p.LeftOut, Omission{Line: line, User: user, Reason: fmt.Sprintf(format, args...)})
}

func (p *planner) notePermission(entry definitions.Entry[definitions.Permission]) {
	given := entry.Value
	if err := cmp.Or(entry.Err, p.checkPermission(given)); err != nil {
		delete(p.permissions[given.User], given.Vhost)
		p.leaveOut(entry.Line, given.User, "permission in vhost %q left out: %v", given.Vhost, err)
		return
	}
	p.permissions[given.User][given.Vhost] = config.NewPermission{Vhost: given.Vhost, Configure: given.Configure, Write: given.Write, Read: given.Read}
}

func (p *planner) checkPermission(given definitions.Permission) error {
	switch {
	case p.permissions[given.User] == nil:
		return errors.New("the file has no such user")
	case given.Vhost == "":
		return errors.New("an empty name would cover every vhost")
	}
	for _, pattern := range []string{given.Configure, given.Write, given.Read} {
		if _, err := identity.ParsePattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) noteUnsupported(entry definitions.Unsupported) {
	permission, permitted := p.permissions[entry.Name][entry.Vhost]
	switch {
	case entry.Kind == definitions.KindUserLimit:
		p.leaveOut(entry.Line, entry.Name, "connection and channel limits left out: they are not supported")
	case entry.Kind == definitions.KindTopicPermission && permitted && permission.Write+permission.Read != "":
		p.leaveOut(entry.Line, entry.Name, "write = %q and read = %q in vhost %q left out, since a topic permission narrows them: "+
			"write it as a rule on input.routing_key, then restore them", permission.Write, permission.Read, entry.Vhost)
		permission.Write, permission.Read = "", ""
		p.permissions[entry.Name][entry.Vhost] = permission
	}
}

// convert returns nil for a user who is already configured alike.
func (p *planner) convert(entry definitions.Entry[definitions.User]) (*config.NewUser, error) {
	given := entry.Value
	if entry.Err != nil {
		return nil, entry.Err
	}
	password, err := passwordOf(given)
	if err != nil {
		return nil, err
	}
	user := &config.NewUser{Name: given.Name, Tags: given.Tags, PasswordHash: given.PasswordHash}
	user.Permissions = slices.SortedFunc(maps.Values(p.permissions[given.Name]), func(a, b config.NewPermission) int { return cmp.Compare(a.Vhost, b.Vhost) })
	if configured := p.current.Directory.User(given.Name); configured != nil {
		if difference := differs(configured, given, user.Permissions); difference != "" {
			return nil, fmt.Errorf("already configured, with %s", difference)
		}
		p.Unchanged = append(p.Unchanged, given.Name)
		return nil, nil
	}
	if given.Name == "guest" && password.Verify("guest") {
		// RabbitMQ lets this well-known login in only from its own host.
		if p.current.ManagementIsRemote() {
			return nil, errors.New("it has the default password, and the management listener can be reached from other hosts")
		}
		p.Warnings = append(p.Warnings, "guest has the default password: remove it before other hosts can reach mqgate or the broker")
	}
	if given.PasswordHash == "" {
		user.PasswordHash = identity.HashPassword(given.Password)
	}
	return user, user.Check()
}

func passwordOf(user definitions.User) (identity.Password, error) {
	switch {
	case user.PasswordHash != "":
		return identity.ParseExportedHash(user.PasswordHash, user.HashingAlgorithm)
	case user.Password != "":
		return identity.PlainPassword(user.Password), nil
	}
	return identity.Password{}, errors.New("it has no password")
}

// differs names the first difference, or gives "".
func differs(configured *identity.User, given definitions.User, permissions []config.NewPermission) string {
	have := make([]config.NewPermission, len(configured.Permissions))
	for i, entry := range configured.Permissions {
		have[i] = config.NewPermission{Vhost: entry.Vhost, Configure: entry.Configure.String(), Write: entry.Write.String(), Read: entry.Read.String()}
	}
	slices.SortFunc(have, func(a, b config.NewPermission) int { return cmp.Compare(a.Vhost, b.Vhost) })
	switch {
	case !slices.Equal(slices.Sorted(slices.Values(configured.Tags)), given.Tags):
		return "other tags"
	case !configured.Scoped || !slices.Equal(have, permissions):
		return "other permissions"
	case !samePassword(configured.Password, given):
		return "a password that is different or cannot be compared"
	}
	return ""
}

func samePassword(configured identity.Password, given definitions.User) bool {
	if given.PasswordHash == "" {
		return configured.Verify(given.Password)
	}
	same, err := configured.VerifyExported(given.PasswordHash, given.HashingAlgorithm)
	return err == nil && same
}
