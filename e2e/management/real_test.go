//go:build real

package management_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/mqgate/mqgate/internal/testrabbit"
)

// TestMain runs the whole suite in front of one real broker, a test at a time.
func TestMain(m *testing.M) {
	rabbit, err := testrabbit.Start(testrabbit.Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer rabbit.Close()
	onRabbitMQ = true
	broker = func(t *testing.T) (name, sections string) {
		if err := rabbit.Empty(); err != nil {
			t.Fatal(err)
		}
		return "rabbitmq", rabbit.Section()
	}
	m.Run()
}
