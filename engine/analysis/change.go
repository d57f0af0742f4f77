package analysis

import (
	"encoding/json"

	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/nameset"
)

// Change says that each of some principals gains or loses, in each of some
// scopes, each way to each of some objects. A key is only ever in its own tenant.
type Change struct {
	Gain       bool     `json:"gain"`
	Principals []string `json:"principals"`
	// Scopes is empty for routes that are about no vhost or tenant.
	Scopes []string `json:"scopes"`
	// Objects is empty if the routes as such are gained or lost.
	Objects Objects `json:"objects"`
	Ways    []Way   `json:"through"`
	// Grounds are the candidate's. For many objects, they are those of a sample.
	Grounds
}

// Objects is a set of queues or exchanges. Many changes can each have thousands,
// so their names are made only on demand.
type Objects struct {
	Kind  input.Kind
	names *nameset.Names
	bits  string
}

// Len counts the objects.
func (o Objects) Len() int { return nameset.Unpack(o.bits).Len() }

// First returns at most limit of them, as grants name them.
func (o Objects) First(limit int) []string {
	list := []string{}
	for index := range nameset.Unpack(o.bits).All() {
		if len(list) == limit {
			break
		}
		list = append(list, string(o.Kind)+":"+o.names.List[index])
	}
	return list
}

// MarshalJSON writes the list of them all.
func (o Objects) MarshalJSON() ([]byte, error) { return json.Marshal(o.First(o.Len())) }
