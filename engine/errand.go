package engine

import "github.com/mqgate/mqgate/domain/identity"

// Errand is a question that an enforcer's request carries for someone else,
// such as a broker's about one of its clients. [Gate.Judge] judges it once the
// request itself is allowed, and the errand's record, which names the enforcer,
// then stands for both.
type Errand struct {
	Question
	Asker Asker
	// Ruling is the errand's own. Its Decision is nil until it has been judged.
	Ruling Ruling

	// The last enforcer's name is kept, since the next is mostly the same.
	enforcer     *identity.Principal
	enforcerName string
}

// Asker is the part that an endpoint plays while its errand is judged.
type Asker interface {
	// Ask sets the errand's route and principal, and whatever else the request
	// tells. An error turns the request itself away.
	Ask() error
	// Request runs inside the errand's decision.
	Request
}

// Reset empties the errand for the asker's next request.
func (e *Errand) Reset() {
	e.Question.Reset()
	e.Ruling = Ruling{}
}

// Run judges the errand of an allowed request, unless it cannot be asked.
// [Gate.Judge] calls it, except for a request that carries many.
func (g *Gate) Run(state *State, carrier *Question) error {
	errand := carrier.Errand
	errand.Time, errand.Method, errand.Path = carrier.Time, carrier.Method, carrier.Path
	if errand.enforcer != carrier.Principal {
		errand.enforcer, errand.enforcerName = carrier.Principal, carrier.Principal.String()
	}
	errand.Traceparent, errand.Enforcer = carrier.Traceparent, errand.enforcerName
	if err := errand.Asker.Ask(); err != nil {
		return err
	}
	errand.Ruling = g.Judge(state, &errand.Question, errand.Asker)
	return nil
}
