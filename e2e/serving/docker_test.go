package serving

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheImageIsBuiltFromEveryPackageThatTheBinaryNeeds(t *testing.T) {
	list := exec.Command("go", "list", "-pgo=off", "-deps", "./cmd/mqgate")
	list.Dir = testgate.Root(t)
	packages, err := list.Output()
	testgate.Check(t, err)
	context := testgate.ProjectFile(t, ".dockerignore")
	for name := range strings.FieldsSeq(string(packages)) {
		path, ours := strings.CutPrefix(name, "github.com/mqgate/mqgate/")
		if folder, _, _ := strings.Cut(path, "/"); ours && !strings.Contains(context, "\n!"+folder+"\n") {
			t.Errorf(".dockerignore leaves out %s", path)
		}
	}
}
