package wire

import (
	"cmp"
	"context"
	"path"
	"time"

	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// unsavedAtMost is well over the time between an answer and the save that holds it.
const unsavedAtMost = 3 * slowPeriod

// recall adds the last answers of the run before, which are in the audit log
// even if it crashed. It must come before this run's first decision.
func (m *memory) recall(ctx context.Context, log *audit.Reader) (damage error) {
	if m.empty() {
		return nil
	}
	last, err := log.Newest(ctx, audit.Filter{}, 1)
	if len(last) == 0 {
		return err
	}
	m.assumeLoginsUntil(last[0].Time)
	filter := audit.Filter{Surface: input.Wire, Result: audit.Allowed, Since: last[0].Time.Add(-unsavedAtMost)}
	forgotten := m.forgottenUntil()
	for record, err := range log.Records(ctx, filter) {
		if damage = cmp.Or(damage, err); err != nil || len(record.Objects) == 0 || !isQuestionOfBroker(record) {
			continue
		}
		object, v := record.Objects[0], visit{record.Caller.Value.Principal.Name, record.Vhost}
		if !record.Time.After(forgotten[v]) {
			continue // The file is newer, and has this answer or one that stands for it.
		}
		a := answer{
			About:  subject(path.Base(record.Route.Value.Pattern)),
			Action: object.Action, Kind: object.Kind, Name: object.Name, RoutingKey: record.RoutingKey,
		}
		given := record.Time.Add(time.Millisecond) // The record's time is rounded down.
		if s := m.sessions[v]; s == nil || s.answers[a].Before(given) {
			m.note(v, a, given, func() answer { return answer{About: aboutVhost, Forgotten: "those of an earlier run"} })
		}
	}
	return damage
}

// assumeLoginsUntil makes up for the file, which is not written for a password that it has already.
func (m *memory) assumeLoginsUntil(end time.Time) {
	for _, accepted := range m.logins {
		for fingerprint, last := range accepted {
			if last.Before(end) {
				accepted[fingerprint] = end
			}
		}
	}
}

// forgottenUntil returns when each visit last got an answer that there was no room for.
func (m *memory) forgottenUntil() map[visit]time.Time {
	until := map[visit]time.Time{}
	for v, s := range m.sessions {
		for a, given := range s.answers {
			if a.Forgotten != "" && given.After(until[v]) {
				until[v] = given
			}
		}
	}
	return until
}

// isQuestionOfBroker tells it from one about the wire that came to a decision endpoint.
func isQuestionOfBroker(record *audit.Record) bool { return record.Path == record.Route.Value.Pattern }
