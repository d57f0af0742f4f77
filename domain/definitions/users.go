package definitions

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
)

// users compares each entry with the configuration, which an import never writes.
func (r *reporter) users(entries []Entry[User], directory *identity.Directory) {
	type compared struct {
		user User
		err  error
	}
	// Each name is compared once, so that a file can neither try many passwords
	// nor cost many slow hashes.
	first := map[string]compared{}
	for _, entry := range entries {
		user, err := entry.Value, entry.Err
		switch earlier, repeated := first[user.Name]; {
		case err != nil:
		case !repeated:
			err = compareUser(user, directory.User(user.Name))
			first[user.Name] = compared{user, err}
		case reflect.DeepEqual(user, earlier.user):
			err = earlier.err
		default:
			err = fmt.Errorf("the user %q is given twice, with other settings", user.Name)
		}
		r.add(Finding{Kind: KindUser, Name: user.Name, Line: entry.Line}, err)
	}
}

func compareUser(user User, configured *identity.User) error {
	if configured == nil {
		return notConfigured(user.Name)
	}
	if !slices.Equal(user.Tags, sortedSet(configured.Tags)) {
		return fmt.Errorf("the user %q is configured with other tags: edit tags in its [[users]] entry", user.Name)
	}
	same, err := true, error(nil)
	if user.PasswordHash != "" {
		same, err = configured.Password.VerifyExported(user.PasswordHash, user.HashingAlgorithm)
	} else if user.Password != "" {
		same = configured.Password.Verify(user.Password)
	}
	if err == nil && !same {
		err = errors.New("it is configured with another password")
	}
	if err != nil {
		return fmt.Errorf("the user %q: %w; edit password or password_hash in its [[users]] entry", user.Name, err)
	}
	return nil
}

func notConfigured(user string) error {
	return fmt.Errorf("the user %q is not configured: add it to [[users]], or run mqgate import-users", user)
}

func (r *reporter) permissions(entries []Entry[Permission], directory *identity.Directory) {
	configured := map[Permission]bool{}
	for _, entry := range PermissionsOf(directory.Users) {
		configured[entry] = true
	}
	for _, entry := range entries {
		permission, err := entry.Value, entry.Err
		switch {
		case err != nil, configured[permission]:
		case directory.User(permission.User) == nil:
			err = notConfigured(permission.User)
		default:
			err = fmt.Errorf("the user %q has no such entry for the vhost %q: edit permissions in its [[users]] entry", permission.User, permission.Vhost)
		}
		r.add(Finding{Kind: KindPermission, Vhost: permission.Vhost, Name: permission.User, Line: entry.Line}, err)
	}
}

// PermissionsOf lists the users' entries that RabbitMQ can express: those for a named vhost.
func PermissionsOf(users []*identity.User) (permissions []Permission) {
	for _, user := range users {
		for _, entry := range user.Permissions {
			if entry.Vhost != "" {
				permissions = append(permissions, Permission{
					User: user.Name, Vhost: entry.Vhost,
					Configure: entry.Configure.String(), Write: entry.Write.String(), Read: entry.Read.String(),
				})
			}
		}
	}
	return permissions
}
