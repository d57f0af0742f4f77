package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheManualsLoginsOpenTheConsole(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(testgate.Root(t), "docs", "console.md"))
	if err != nil {
		t.Fatal(err)
	}
	const secret, signOn = "0123456789abcdef0123456789abcdef", "[admin.token]\nissuer = \"sso\"\naudience = \"console\"\nsecret = "
	example := regexp.MustCompile("(?s)```toml\n(.*?)```").FindSubmatch(manual)[1]
	gate := testgate.Start(t, string(example)+signOn+`"`+secret+`"`, testgate.Files{"audra.password": "audra-password\n"})
	gate.Admin.Basic("audra", "audra-password").Get("/console/decisions").Expect(ok, "admin:audra")

	token := func(tag string) string {
		return testgate.Token(t, secret, testgate.Claims{"iss": "sso", "aud": "console", "sub": "sam", "tags": []string{tag}})
	}
	gate.Admin.Bearer(token("auditor")).Get("/console/decisions").Expect(ok, "token:sam")
	gate.Admin.Bearer(token("monitoring")).Get("/console/decisions").Expect(http.StatusForbidden)
}
