package console_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheManualsLoginsOpenTheConsole(t *testing.T) {
	t.Parallel()
	manual := testgate.ProjectFile(t, "docs/console.md")
	const secret, signOn = "0123456789abcdef0123456789abcdef", "[admin.token]\nissuer = \"sso\"\naudience = \"console\"\nsecret = "
	example := regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(manual)[1]
	gate := testgate.Start(t, example+signOn+`"`+secret+`"`, testgate.Files{"audra.password": "audra-password\n"})
	gate.Admin.Basic("audra", "audra-password").Get("/console/decisions").Expect(ok, "admin:audra")

	token := func(tag string) string {
		return testgate.Token(t, secret, testgate.Claims{"iss": "sso", "aud": "console", "sub": "sam", "tags": []string{tag}})
	}
	gate.Admin.Bearer(token("auditor")).Get("/console/decisions").Expect(ok, "token:sam")
	gate.Admin.Bearer(token("monitoring")).Get("/console/decisions").Expect(http.StatusForbidden)
}
