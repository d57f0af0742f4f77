package management_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/internal/testgate"
)

const manual = "docs/management-api.md"

func TestManualsExamples(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(testgate.ProjectFile(t, manual), -1)
	admin := testgate.Start(t, blocks[0][1]).Management.Basic("admin", "change me")
	for exchange := range slices.Chunk(blocks[1:], 2) {
		line, body, _ := strings.Cut(exchange[0][1], "\n")
		method, target, _ := strings.Cut(line, " ")
		var got, want any
		admin.Do(method, target, strings.TrimSpace(body)).JSON(&got)
		if err := json.Unmarshal([]byte(exchange[1][1]), &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", line, diff)
		}
	}
}

func TestManualAndTestsCoverEveryRoute(t *testing.T) {
	served := map[string]string{}
	for _, route := range shippedRoutes(t) {
		if !route.IsCatchAll() {
			served[route.Method+" "+route.Pattern] = route.API
		}
	}
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\S+)` \\|([A-Z, ]+)\\|([A-Z, ]+)\\|").FindAllStringSubmatch(testgate.ProjectFile(t, manual), -1) {
		for api, methods := range map[string]string{"": row[2], "extended": row[3]} {
			for method := range strings.FieldsSeq(strings.ReplaceAll(methods, ",", "")) {
				documented[method+" /api/"+row[1]] = api
			}
		}
	}
	if diff := cmp.Diff(served, documented); diff != "" {
		t.Errorf("the manual's routes: %s", diff)
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(served)), slices.Sorted(maps.Keys(requests))); diff != "" {
		t.Errorf("the routes sent as every caller: %s", diff)
	}
}

func shippedRoutes(t *testing.T) []*engine.Route {
	t.Helper()
	files := testgate.Must(engine.ReadFiles(""))(t)
	return testgate.Must(engine.Compile(files, engine.Options{}))(t).Routes(input.Management)
}
