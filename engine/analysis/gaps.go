package analysis

import (
	"fmt"
	"slices"
	"time"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

func anySurface(surfaces []input.Surface, policies []*Policy, reads func(*engine.Revision, input.Surface) bool) bool {
	return slices.ContainsFunc(policies, func(p *Policy) bool {
		return slices.ContainsFunc(surfaces, func(surface input.Surface) bool { return reads(p.Revision, surface) })
	})
}

// gaps says which of the circumstances, of which only one was tried, can matter.
func (c Circumstances) gaps(surfaces []input.Surface, policies ...*Policy) []string {
	gaps := []string{}
	if anySurface(surfaces, policies, (*engine.Revision).ReadsAddress) {
		gaps = append(gaps, fmt.Sprintf("Rules read the client's address. Only %s was tried.", c.ClientIP))
	}
	if anySurface(surfaces, policies, (*engine.Revision).ReadsClock) {
		gaps = append(gaps, fmt.Sprintf("Rules read the time. Only %s was tried.", c.Time.UTC().Format(time.RFC3339)))
	}
	return gaps
}

// surveyGaps adds what a survey of all callers leaves out.
func (c Circumstances) surveyGaps(surfaces []input.Surface, policies ...*Policy) []string {
	gaps := c.gaps(surfaces, policies...)
	if anySurface(surfaces, policies, (*engine.Revision).ReadsRoutingKey) {
		gaps = append(gaps, "Rules read the routing key. Only the empty one was tried.")
	}
	return append(gaps, "Callers with a token cannot be listed, so they are left out.")
}
