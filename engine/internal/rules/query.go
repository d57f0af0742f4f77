package rules

import (
	"context"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/mqgate/mqgate/engine/internal/memo"
)

// Timeout is how long one evaluation may run before its request is refused.
const Timeout = time.Second

// Timeout passes in steps, so that a pause of the whole machine uses up only one.
const timeoutSteps = 4

// query is something whose answers are remembered under exactly what it reads.
type query struct {
	id    int
	reads reads
	// callerView indexes Caller.digests.
	callerView    int
	requestFields []*field
	objectFields  []*field
}

func (p *Policy) newQuery(reads reads) query {
	view := reads.fields & callerFields
	if !slices.Contains(p.callerViews, view) {
		p.callerViews = append(p.callerViews, view)
	}
	p.queries++
	return query{
		id:            p.queries,
		reads:         reads,
		callerView:    slices.Index(p.callerViews, view),
		requestFields: slices.Collect((reads.fields &^ callerFields &^ objectFields).all()),
		objectFields:  slices.Collect((reads.fields & objectFields).all()),
	}
}

// key returns what the answer to these facts is kept under, in their scratch space.
func (q *query) key(f *Facts) memo.Key {
	key := append(f.key[:0].Number(q.id), f.Caller.digests[q.callerView][:]...)
	for _, field := range q.requestFields {
		key = field.key(key, f)
	}
	if q.reads.clock {
		key = key.Number(int(f.Second))
	}
	if len(q.objectFields) > 0 {
		if key = key.Flag(f.Action != ""); f.Action != "" {
			for _, field := range q.objectFields {
				key = field.key(key, f)
			}
		}
	}
	f.key = key
	return key
}

// resultVar is where a body leaves its answer.
var resultVar = ast.VarTerm("__result__")

// binding returns a body that ends by binding resultVar to a term.
func binding(term *ast.Term, before ...*ast.Expr) ast.Body {
	last := ast.Equality.Expr(resultVar, term)
	last.Index = len(before)
	return append(slices.Clone(before), last)
}

// evaluation runs bodies on one input, within one time limit.
type evaluation struct {
	policy *Policy
	input  *ast.Term
	now    time.Time
	cancel topdown.Cancel
	timer  *time.Timer
}

// evaluate starts an evaluation, which the caller must end.
func (p *Policy) evaluate(fields fieldSet, f *Facts) evaluation {
	cancel := topdown.NewCancel()
	return evaluation{
		policy: p,
		input:  fields.document(f),
		now:    time.Unix(f.Second, 0),
		cancel: cancel,
		timer: time.AfterFunc(Timeout/timeoutSteps, func() {
			for range timeoutSteps - 1 {
				time.Sleep(Timeout / timeoutSteps)
			}
			cancel.Cancel()
		}),
	}
}

func (e *evaluation) end() { e.timer.Stop() }

func (e *evaluation) query(body ast.Body) *topdown.Query {
	return topdown.NewQuery(body).
		WithCompiler(e.policy.compiler).
		WithStore(e.policy.store).
		WithTransaction(e.policy.txn).
		WithInput(e.input).
		WithTime(e.now).
		WithCancel(e.cancel).
		WithMetrics(metrics.NoOp()).
		// Otherwise a failing built-in is undefined, and a deny rule would not fire.
		WithStrictBuiltinErrors(true)
}

// results returns each value that a query binds resultVar to.
func results(query *topdown.Query) ([]*ast.Term, error) {
	var values []*ast.Term
	err := query.Iter(context.Background(), func(bindings topdown.QueryResult) error {
		values = append(values, bindings[resultVar.Value.(ast.Var)])
		return nil
	})
	return values, err
}
