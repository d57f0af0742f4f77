package definitions

import "strings"

// Report is what became of an import. Entries that have no effect in any broker
// are in neither count.
type Report struct {
	Applied   int       `json:"applied"`
	Unapplied int       `json:"unapplied"`
	Findings  []Finding `json:"report"`
}

// Finding is an entry that was not applied, or was applied with a warning.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Vhost   string `json:"vhost"`
	Name    string `json:"name"`
	Line    int    `json:"line"`
	Applied bool   `json:"applied"`
	Reason  string `json:"reason"`
}

// Reason is that of the first entry not applied, or else of the first warning,
// or "" if there is nothing to report.
func (r *Report) Reason() string {
	for _, finding := range r.Findings {
		if !finding.Applied {
			return finding.Reason
		}
	}
	if len(r.Findings) > 0 {
		return r.Findings[0].Reason
	}
	return ""
}

// add counts an entry, and keeps it as a finding if it failed or has warnings.
func (r *Report) add(entry Finding, err error, warnings ...string) {
	if err != nil {
		r.Unapplied++
		entry.Reason = err.Error()
	} else {
		r.Applied++
		entry.Applied, entry.Reason = true, strings.Join(warnings, "; ")
	}
	if entry.Reason != "" {
		r.Findings = append(r.Findings, entry)
	}
}

var unsupportedReasons = map[Kind]string{
	KindPolicy:          "policies are not supported",
	KindOperatorPolicy:  "operator policies are not supported",
	KindParameter:       "runtime parameters are not supported",
	KindGlobalParameter: "global parameters are not supported",
	KindTopicPermission: "topic permissions are not supported",
	KindVhostLimit:      "vhost limits are not supported",
	KindUserLimit:       "user limits are not supported",
	KindUnknown:         "a definitions document has no list of this name",
}
