package console

import (
	"context"
	"errors"
	"net/url"
	"testing"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/dryrun"
)

func TestOnlyAManagementQuestionWaitsForTheBrokerAndNoLongerThanThePage(t *testing.T) {
	files, filesErr := engine.ReadFiles("")
	revision, compileErr := engine.Compile(files, engine.Options{})
	directory, directoryErr := identity.NewDirectory(identity.Contents{})
	if err := errors.Join(filesErr, compileErr, directoryErr); err != nil {
		t.Fatal(err)
	}
	hanging := func(topology.Depth) map[string]*engine.Catalog {
		<-t.Context().Done()
		return nil
	}
	c := &console{Options: Options{Listeners: dryrun.Listeners{Management: true, Gateway: true}, Catalogs: hanging}}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for target, want := range map[string]error{"/api/v1/pop/queue/mail": nil, "/api/queues": context.Canceled} {
		r := &request{Call: &server.Call{}, form: url.Values{"target": {target}}, terms: url.Values{}}
		r.State = engine.NewState(revision, directory)
		if _, err := c.askLive(ended, r, &playgroundPage{}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", target, err, want)
		}
	}
}
