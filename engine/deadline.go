package engine

import "time"

const (
	// A request has decisionPatience for its objects or the rows of a list, and as
	// much again for every objectsPerPatience of them. Each alone is bounded already.
	decisionPatience   = 10 * time.Second
	objectsPerPatience = 50_000
	// objectsPerLook spares small requests the clock.
	objectsPerLook = 8
)

// deadline bounds the time for a run of objects. The zero value is ready.
type deadline struct{ at time.Time }

// passed is asked before the object with this index, of total.
func (d *deadline) passed(s *State, index, total int) bool {
	return index%objectsPerLook == objectsPerLook-1 && d.look(s.patience, total)
}

func (d *deadline) look(patience time.Duration, total int) bool {
	now := time.Now()
	if d.at.IsZero() {
		d.at = now.Add(patience + patience/objectsPerPatience*time.Duration(total))
	}
	return now.After(d.at)
}

func tooSlow() *Decision { return fault("deciding all of the request's objects took too long") }
