package console

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server"
)

// request is a call for a page.
type request struct {
	*server.Call
	// form is the query, or the body of a post.
	form url.Values
	// terms are the fields that the page has read. A proxy may have put its secrets into others.
	terms url.Values
}

func newRequest(call *server.Call, encodedForm string) (*request, error) {
	form, err := url.ParseQuery(encodedForm)
	return &request{call, form, url.Values{}}, err
}

// field returns what was typed into a field, without the spaces that pasting adds.
func (r *request) field(name string) string {
	value := strings.TrimSpace(r.form.Get(name))
	if value != "" {
		r.terms.Set(name, value)
	}
	return value
}

// credential is an API key or a token, which someone on the trail of a leak may paste.
var credential = regexp.MustCompile(`qk_[\w-]{20,}|eyJ[\w-]+\.[\w.-]+`)

const maxTermBytes = 1024

// recordSearch adds what the auditor looked for to the log, before it is shown.
func (r *request) recordSearch(status int) error {
	if len(r.terms) == 0 {
		return nil
	}
	for _, values := range r.terms {
		term := credential.ReplaceAllString(values[0], "REDACTED")
		values[0] = term[:min(len(term), maxTermBytes)]
	}
	return r.RecordOutcome(audit.Outcome{Status: status, Search: r.terms.Encode()})
}
