package analysis_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/analysis"
)

// lodgers are users with a vhost each.
func lodgers(count int) *identity.Directory {
	var users []*identity.User
	for i := range count {
		users = append(users, &identity.User{Principal: identity.Principal{
			Kind: identity.KindUser, Name: fmt.Sprint("u", i), Tags: []string{"management"},
			Scoped: true, Permissions: []identity.Permission{{Vhost: fmt.Sprint("v", i)}},
		}})
	}
	return fleet(1, 1, users...)
}

func TestSurveysGrowWithUsersPlusVhosts(t *testing.T) {
	work := func(users int) uint64 {
		directory := lodgers(users)
		before := policyOf(shippedWith("", ""), directory)
		after := policyOf(shippedWith(`deny contains "no" if input.resource.name == "a"`, ""), directory)
		must(after.Matrix(t.Context(), &analysis.Known{}, noon))
		must(analysis.Diff(t.Context(), before, after, &analysis.Known{}, noon, nil))
		return after.Revision.Stats().RegoEvaluations
	}
	if few, many := work(5), work(20); many > 5*few {
		t.Errorf("four times the users and vhosts take %d evaluations, after %d", many, few)
	}
}

func TestADiffSeesAWayIntoOthersVhosts(t *testing.T) {
	const grant = "p, *, vhost:v2, *, read, allow"
	directory := lodgers(3)
	for _, rule := range []string{
		`_sees_vhost if input.action == "read"`,
		`_sees_vhost if input.resource.name == "a"`,
		`_sees_vhost if input.vhost == "v2"`,
	} {
		files := shippedWith("", grant)
		files["management.rego"] += "\n" + rule + "\n"
		diff := must(analysis.Diff(t.Context(), policyOf(shippedWith("", grant), directory), policyOf(files, directory), knownIn([]string{"a"}, "vhost:v2"), noon, nil))
		if !slices.ContainsFunc(diff.Changes, attempt{"user:u0", "vhost:v2", "GET /api/queues/{vhost}/{name}", "a", identity.Read}.in) {
			t.Errorf("%s: the diff misses that u0 can read in v2", rule)
		}
	}
}

func TestADiffSeesANameThatOnlyACustomRuleKeptFromOthers(t *testing.T) {
	open := func(rule string) *analysis.Policy {
		files := shippedWith(`deny contains "no" if `+rule, "p, *, vhost:v2, *, read, allow")
		files["management.rego"] += "\n_sees_vhost if input.action\n"
		return policyOf(files, lodgers(3))
	}
	diff := must(analysis.Diff(t.Context(), open("input.action"), open(`input.resource.name != "a"`), knownIn([]string{"a"}, "vhost:v2"), noon, nil))
	if !slices.ContainsFunc(diff.Changes, attempt{"user:u0", "vhost:v2", "GET /api/queues/{vhost}/{name}", "a", identity.Read}.in) {
		t.Error("the diff misses that u0 can read a in v2")
	}
}
