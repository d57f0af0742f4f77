package ledger_test

import (
	"crypto/sha256"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/adapters/ledger"
)

func TestRevocationsOutlastARollback(t *testing.T) {
	db, ctx := open(t, t.TempDir()), t.Context()
	db.SetMaxOpenConns(1)
	exec := func(t rapid.TB, statements string) {
		_, err := db.ExecContext(ctx, statements)
		must(t, err)
	}
	exec(t, `PRAGMA synchronous = OFF; CREATE TABLE backup AS SELECT * FROM revoked_tokens`)
	rapid.Check(t, func(t *rapid.T) {
		load := func() *ledger.Revocations {
			node, err := ledger.LoadRevocations(ctx, db)
			must(t, err)
			return node
		}
		exec(t, `DELETE FROM revoked_tokens; DELETE FROM backup`)
		nodes, tokens := []*ledger.Revocations{load(), load()}, [][sha256.Size]byte{}
		for range 12 {
			switch node := rapid.SampledFrom(nodes).Draw(t, "node"); rapid.IntRange(0, 5).Draw(t, "step") {
			case 0:
				exec(t, `DELETE FROM backup; INSERT INTO backup SELECT * FROM revoked_tokens`)
			case 1:
				exec(t, `DELETE FROM revoked_tokens; INSERT INTO revoked_tokens SELECT * FROM backup;
					UPDATE revocation_revision SET revision = (SELECT coalesce(max(revision), 1) FROM backup)`)
			case 2, 3:
				must(t, node.Refresh(ctx))
			default:
				tokens = append(tokens, sha256.Sum256([]byte{byte(len(tokens))}))
				must(t, node.Revoke(ctx, tokens[len(tokens)-1], time.Now().Add(time.Hour), time.Now()))
			}
		}
		for _, node := range append(nodes, nodes...) {
			must(t, node.Refresh(ctx))
		}
		for n, node := range append(nodes, load()) {
			for i, token := range tokens {
				if !node.Revoked(token) {
					t.Fatalf("node %d takes token %d", n, i)
				}
			}
		}
	})
}
