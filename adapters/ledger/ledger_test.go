package ledger_test

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/domain/usage"
)

var now = time.Date(2027, time.January, 31, 22, 0, 0, 0, time.UTC)

func open(tb testing.TB, dataDir string) *sql.DB {
	tb.Helper()
	db, err := database.Open(tb.Context(), dataDir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	return db
}

func must(tb interface{ Fatal(...any) }, err error) {
	if err != nil {
		tb.Fatal(err)
	}
}

func TestClaimsAreExactAcrossProcesses(t *testing.T) {
	dataDir := t.TempDir()
	var (
		nodes   sync.WaitGroup
		granted atomic.Int64
	)
	for node := range 4 {
		names := ledger.NewNames(open(t, dataDir))
		nodes.Go(func() {
			for i := range 10 {
				claim := usage.Claim{Scope: usage.Scope{Tenant: "t"}, Names: []string{fmt.Sprint(node, "-", i)}, Cap: 7}
				if refused, err := names.Claim(t.Context(), []usage.Claim{claim}, now); err != nil {
					t.Error(err)
				} else if refused == nil {
					granted.Add(1)
				}
			}
		})
	}
	if nodes.Wait(); granted.Load() != 7 {
		t.Errorf("%d names got room under a cap of 7", granted.Load())
	}
}

func TestRevocationsLastUntilTheTokenExpires(t *testing.T) {
	db := open(t, t.TempDir())
	brief, lasting, other := sha256.Sum256([]byte("a")), sha256.Sum256([]byte("b")), sha256.Sum256([]byte("c"))
	running, err := ledger.LoadRevocations(t.Context(), db)
	must(t, err)
	must(t, running.Revoke(t.Context(), brief, now.Add(time.Minute), now))
	must(t, running.Revoke(t.Context(), lasting, now.Add(48*time.Hour), now))
	must(t, running.Revoke(t.Context(), lasting, now.Add(48*time.Hour), now.Add(24*time.Hour)))
	restarted, err := ledger.LoadRevocations(t.Context(), db)
	must(t, err)
	for _, set := range []*ledger.Revocations{running, restarted} {
		if got := [...]bool{set.Revoked(brief), set.Revoked(lasting), set.Revoked(other)}; got != [...]bool{false, true, false} {
			t.Errorf("expired, valid and other token revoked: %v", got)
		}
	}
	if allocations := testing.AllocsPerRun(100, func() { running.Revoked(other) }); allocations > 0 {
		t.Errorf("a check allocates %v times", allocations)
	}
}
