package grants

import (
	"errors"
	"slices"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/policies"
)

// ModelFile is the name of the Casbin model in a policy folder.
const ModelFile = "model.conf"

// checkModel refuses a model under which the index could drop a line that matches.
func checkModel(text string) error {
	at := source.Position{File: ModelFile}
	given, err := model.NewModelFromString(text)
	if err != nil {
		return at.Errorf("%w", err)
	}
	shipped, err := model.NewModelFromString(policies.Model)
	if err != nil {
		return err
	}
	for _, section := range []string{"r", "p", "g", "e", "m"} {
		if len(given[section]) != 1 || given[section][section] == nil || given[section][section].Value != shipped[section][section].Value {
			return at.Errorf("%q differs from the model that grants are indexed by: restore the shipped file, and put other logic into Rego", section)
		}
	}
	return nil
}

func newEnforcer() (*casbin.Enforcer, error) {
	m, err := model.NewModelFromString(policies.Model)
	if err != nil {
		return nil, err
	}
	enforcer, err := casbin.NewEnforcer(m)
	if err != nil {
		return nil, err
	}
	enforcer.AddFunction("wildcard", func(args ...any) (any, error) {
		text, textOK := args[0].(string)
		pattern, patternOK := args[1].(string)
		if !textOK || !patternOK {
			return nil, errors.New("wildcard takes two strings")
		}
		return wildcard(text, pattern), nil
	})
	return enforcer, nil
}

// answer is an [Answer] that holds for any candidates of the same shapes.
type answer struct {
	allow bool
	// candidate indexes the deciding line, or is -1.
	candidate int
}

func (h *Holding) enforce(candidates []*Line, object, action string) (answer, error) {
	h.grants.evaluations.Add(1)
	enforcer, pooled := h.grants.enforcers.Get().(*casbin.Enforcer)
	if !pooled {
		var err error
		if enforcer, err = newEnforcer(); err != nil {
			return answer{}, err
		}
	}
	defer h.grants.enforcers.Put(enforcer)

	policy := enforcer.GetModel()["p"]["p"]
	policy.Policy = policy.Policy[:0]
	for _, line := range candidates {
		policy.Policy = append(policy.Policy, line.rule[:])
	}
	allow, deciding, err := enforcer.EnforceEx(h.subjects, h.scope, object, action)
	if err != nil {
		return answer{}, err
	}
	return answer{allow, slices.IndexFunc(policy.Policy, func(rule []string) bool { return slices.Equal(rule, deciding) })}, nil
}
