package node

import (
	"fmt"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server/admin"
)

// CheckRoutes reports a route table that a node with these settings would refuse.
func CheckRoutes(settings *config.Config, revision *engine.Revision) error {
	if _, err := Listeners(settings).Router(revision); err != nil {
		return err
	}
	// Only a running node has the admin listener's endpoints, but the built-in table names them all.
	builtIn, err := engine.ReadFiles("")
	if err != nil {
		return err
	}
	table, err := builtIn.Routes(input.Admin)
	if err != nil {
		return err
	}
	endpoints := map[string]admin.NewEndpoint{}
	for _, route := range table {
		if !route.IsCatchAll() {
			endpoints[route.Endpoint] = admin.Func(nil)
		}
	}
	if _, err := admin.New(admin.Options{Endpoints: endpoints}).Routes(revision.Routes(input.Admin)); err != nil {
		return fmt.Errorf("%s routes: %w", input.Admin, err)
	}
	return nil
}
