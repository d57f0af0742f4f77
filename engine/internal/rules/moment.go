package rules

import (
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/internal/memo"
)

// rowFields can differ from one row of a list to the next.
var rowFields = fieldsUnder("resource") | fieldsUnder("vhost")

// Moment is the same for two requests for a list if their addresses and times
// can make no difference to any row. A rule that looks at those but not at the
// rows counts only by its objections, so a list outlives the second it was made in.
func (p *Policy) Moment(f *Facts) string {
	plan := p.plan(f.Surface)
	key := appendMoment(nil, plan.rest.reads, f)
	for i := range plan.groups {
		group := &plan.groups[i]
		if !group.reads.clock && group.reads.fields&addressField == 0 {
			continue
		}
		summary, ok := p.summarise(group, f)
		if key = key.Flag(ok); ok {
			key = append(key, summary...)
		} else {
			key = appendMoment(key, group.reads, f)
		}
	}
	return string(key)
}

// summarise returns a group's objections to any row, if they are the same for all.
func (p *Policy) summarise(group *ruleGroup, f *Facts) (summary memo.Key, ok bool) {
	if group.reads.fields&rowFields != 0 {
		return nil, false
	}
	// A row is a vhost, or an object to be read.
	for _, f.Action = range [...]identity.Action{"", identity.Read} {
		if f.objections = f.objections[:0]; p.collect(group, f) != nil {
			return nil, false
		}
		summary = appendObjections(summary.Number(len(f.objections)), f.objections)
	}
	return summary, true
}

func appendMoment(key memo.Key, reads reads, f *Facts) memo.Key {
	if reads.fields&addressField != 0 {
		key = addressKey(key, f)
	}
	if reads.clock {
		key = key.Number(int(f.Second))
	}
	return key
}
