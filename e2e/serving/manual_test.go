package serving

import (
	"regexp"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheManualsExamplesAreValid(t *testing.T) {
	t.Parallel()
	ca := testgate.NewCA(t)
	certificate := ca.Issue("gate")
	files := testgate.Files{"cert.pem": certificate.Cert, "key.pem": certificate.Key, "ca.pem": ca.Cert, "prometheus-password": "scraping-password\n"}
	for _, page := range []string{"docs/operations.md", "docs/authentication.md"} {
		examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(testgate.ProjectFile(t, page), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			if result := testgate.New(t, example[1], files).Run("check"); result.Code != 0 {
				t.Errorf("%s:\n%s\n%+v", page, example[1], result)
			}
		}
	}
}
