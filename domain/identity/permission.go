package identity

// Action is what a caller wants to do with an object.
type Action string

// RabbitMQ's three permissions, which serve every surface.
const (
	Read      Action = "read"
	Write     Action = "write"
	Configure Action = "configure"
)

// Actions lists every action.
var Actions = []Action{Read, Write, Configure}

// Permission is one of a user's RabbitMQ permission entries.
type Permission struct {
	// Vhost is "" for an entry that covers every vhost without one of its own.
	Vhost     string  `json:"vhost"`
	Configure Pattern `json:"configure"`
	Write     Pattern `json:"write"`
	Read      Pattern `json:"read"`
}

// PatternFor returns the principal's pattern for an action in a vhost, or the
// empty one, which matches nothing.
func (p *Principal) PatternFor(action Action, vhost string) Pattern {
	entry := p.entryFor(vhost)
	if entry == nil {
		return Pattern{}
	}
	switch action {
	case Configure:
		return entry.Configure
	case Write:
		return entry.Write
	case Read:
		return entry.Read
	}
	return Pattern{}
}

func (p *Principal) entryFor(vhost string) *Permission {
	var wildcard *Permission
	for i := range p.Permissions {
		switch entry := &p.Permissions[i]; entry.Vhost {
		case vhost:
			return entry
		case "":
			wildcard = entry
		}
	}
	return wildcard
}
