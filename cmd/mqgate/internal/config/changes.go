package config

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
	"github.com/mqgate/mqgate/domain/identity"
)

// Each entry is written with a required setting last, so that one that is cut
// short is invalid, rather than valid without its restrictions.

// NewUser is a user to be added.
type NewUser struct {
	Name, PasswordHash string
	Tags               []string
	Permissions        []NewPermission
}

// NewPermission is a permission entry to be added. The Vhost "" covers all.
type NewPermission struct{ Vhost, Configure, Write, Read string }

// Check tells beforehand whether the user's name and tags would be refused.
func (u NewUser) Check() error {
	faults := []error{labelFault(u.Name)}
	for _, tag := range u.Tags {
		faults = append(faults, labelFault(tag), tagFault(tag))
	}
	return cmp.Or(faults...)
}

func textField(key, text string) document.Field {
	return document.Field{Key: key, Value: document.Quote(text)}
}

func listField(key string, texts []string) document.Field {
	return document.Field{Key: key, Value: document.QuoteAll(texts)}
}

func (u NewUser) permissionsField() document.Field {
	entries := make([]string, len(u.Permissions))
	for i, p := range u.Permissions {
		entries[i] = document.Inline(textField("vhost", p.Vhost), textField("configure", p.Configure), textField("write", p.Write), textField("read", p.Read))
	}
	if len(entries) > 1 {
		return document.Field{Key: "permissions", Value: "[\n  " + strings.Join(entries, ",\n  ") + ",\n]"}
	}
	return document.Field{Key: "permissions", Value: "[" + strings.Join(entries, "") + "]"}
}

// AddUsers adds users of the broker to the named file, or to the main one. Each
// gets a permissions setting, even if it is empty. It returns the file's name.
func (e *Editor) AddUsers(into string, users ...NewUser) (string, error) {
	tables := make([][]document.Field, len(users))
	for i, user := range users {
		if e.Config.Directory.User(user.Name) != nil {
			return "", e.exists("user", user.Name, "users")
		}
		tables[i] = []document.Field{
			textField("name", user.Name), listField("tags", user.Tags), user.permissionsField(), textField("password_hash", user.PasswordHash),
		}
	}
	return e.add(into, nil, "users", tables...)
}

// AddAdmin adds a user of the admin listener to the main file, and returns its name.
func (e *Editor) AddAdmin(name, passwordHash string, tags []string) (string, error) {
	if e.Config.Directory.Admin(name) != nil {
		return "", e.exists("admin user", name, "admin", "users")
	}
	return e.add("", nil, "admin.users", []document.Field{textField("name", name), listField("tags", tags), textField("password_hash", passwordHash)})
}

// NewTenant is a tenant to be added.
type NewTenant struct{ Name, ID, Plan, Status string }

// AddTenant adds a tenant to the named file, or to the main one, and returns the file's name.
func (e *Editor) AddTenant(into string, tenant NewTenant) (string, error) {
	if e.Config.Directory.Tenant(tenant.Name) != nil {
		return "", e.exists("tenant", tenant.Name, "tenants")
	}
	return e.add(into, nil, "tenants", []document.Field{
		textField("name", tenant.Name), textField("status", tenant.Status), textField("id", tenant.ID), textField("plan", tenant.Plan),
	})
}

// NewKey is an API key to be added.
type NewKey struct {
	// Tenant is "" for an operator's key.
	Name, Tenant string
	Scopes       []string
	SHA256       [32]byte
	// Expires is zero for a key that never does.
	Expires time.Time
}

// AddKey adds a key to the named file, or to that of its tenant, and returns the file's name.
func (e *Editor) AddKey(into string, key NewKey) (string, error) {
	if e.Config.Directory.Principal(identity.KindKey, key.Name) != nil {
		return "", e.exists("key", key.Name, "keys")
	}
	fields := []document.Field{textField("name", key.Name)}
	if key.Tenant != "" {
		fields = append(fields, textField("tenant", key.Tenant))
	}
	if !key.Expires.IsZero() {
		fields = append(fields, document.Field{Key: "expires", Value: key.Expires.UTC().Format(time.RFC3339)})
	}
	fields = append(fields, listField("scopes", key.Scopes), textField("sha256", hex.EncodeToString(key.SHA256[:])))
	tenantFile, _ := e.find(key.Tenant, "tenants")
	return e.add(into, tenantFile, "keys", fields)
}

// RemoveKey deletes a key from whichever file holds it, and returns the file's name.
func (e *Editor) RemoveKey(name string) (string, error) {
	f, entry := e.find(name, "keys")
	if f == nil {
		return "", fmt.Errorf("there is no key named %q", name)
	}
	return f.name, e.commit(f, f.document.Remove(entry))
}

func (e *Editor) add(into string, preferred *file, list string, tables ...[]document.Field) (string, error) {
	f, err := e.choose(into, preferred)
	if err != nil {
		return "", err
	}
	return f.name, e.commit(f, f.document.Append(list, tables...))
}

func (e *Editor) exists(kind, name string, path ...string) error {
	f, entry := e.find(name, path...)
	return f.at(entry).Errorf("the %s %q exists already", kind, name)
}
