package analysis_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/analysis"
)

const oneCase = "cases:\n  - as: key:k0\n    request: GET /api/v1/pop/queue/a\n    expect: allow\n"

func TestCasesAsPeopleSaveThem(t *testing.T) {
	want := must(analysis.ParseCases("cases.yaml", []byte(oneCase)))
	for _, text := range []string{
		"\ufeff" + oneCase, strings.ReplaceAll(oneCase, "\n", "\r\n"), oneCase + "\n\n---\n",
		strings.NewReplacer("cases", "Cases", "as:", "As:", "allow", "Allowed", "GET ", "GET   ").Replace(oneCase),
	} {
		if got, err := analysis.ParseCases("cases.yaml", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestFaultsInCasesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		oneCase + "    expcet: deny\n":                   `cases.yaml:5: unknown field "expcet"`,
		oneCase + "    as: key:k1\n":                     "cases.yaml:5: as is given twice",
		oneCase + "    tags: a, b\n":                     "cases.yaml:5: tags: \"a, b\": want a list",
		oneCase + "    at: 01/02/2030\n":                 "cases.yaml:5: at: \"01/02/2030\": want a time",
		oneCase + "    status: gone\n":                   "cases.yaml:5: status:",
		oneCase + "  - as: key:k1\n":                     "cases.yaml:5: the case lacks request",
		oneCase + "---\ncases:\n  - 7\n":                 "cases.yaml:7: want a case",
		strings.Replace(oneCase, "allow", "yes", 1):      `cases.yaml:4: expect: "yes": want allow or deny`,
		strings.Replace(oneCase, "key:k0", "key: k0", 1): "cases.yaml:2: mapping values",
		strings.Replace(oneCase, "cases:\n", "# x\n", 1): `cases.yaml:2: want "cases:"`,
	} {
		if _, err := analysis.ParseCases("cases.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzCases(f *testing.F) {
	f.Add(oneCase + "    hides: [queue:a]\n    tags: &t [x]\n    groups: *t\n")
	policy := policyOf(shippedWith("", ""), fleet(1, 1))
	f.Fuzz(func(t *testing.T, text string) {
		cases, err := analysis.ParseCases("cases.yaml", []byte(text))
		if _, located := errors.AsType[*source.Error](err); err != nil && !located {
			t.Fatalf("no position: %v", err)
		}
		for i := 0; err == nil && i < len(cases); i++ {
			opposite := *cases[i]
			if opposite.Allow = !opposite.Allow; policy.Check(cases[i]) == nil && policy.Check(&opposite) == nil {
				t.Fatalf("%+v passes either way", opposite)
			}
		}
	})
}
