//go:build real

package shipping

import (
	"bytes"
	"database/sql"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/mqgate/mqgate/internal/testgate"
)

// backUp copies the audit tables as they are at one moment.
func backUp(t *testing.T, db *sql.DB) (restore func()) {
	t.Helper()
	const lock = `LOCK audit_logs, audit_files, audit_pieces;`
	_, err := db.Exec(lock + `CREATE TABLE logs AS TABLE audit_logs; CREATE TABLE files AS TABLE audit_files; CREATE TABLE pieces AS TABLE audit_pieces`)
	testgate.Check(t, err)
	return func() {
		_, err := db.Exec(lock + `DELETE FROM audit_logs; DELETE FROM audit_files; DELETE FROM audit_pieces;
			INSERT INTO audit_logs TABLE logs; INSERT INTO audit_files TABLE files; INSERT INTO audit_pieces TABLE pieces`)
		testgate.Check(t, err)
	}
}

// rewrite changes the first piece of a segment that holds some text.
func rewrite(t *testing.T, db *sql.DB, from, to string) {
	t.Helper()
	rows, err := db.Query(`SELECT content FROM audit_pieces WHERE path LIKE '0%' ORDER BY log, piece`)
	testgate.Check(t, err)
	defer rows.Close()
	for rows.Next() {
		var stored []byte
		testgate.Check(t, rows.Scan(&stored))
		lines, err := zstd.DecodeTo(nil, stored)
		testgate.Check(t, err)
		if bytes.Contains(lines, []byte(from)) {
			changed := zstd.EncodeTo(nil, bytes.Replace(lines, []byte(from), []byte(to), 1))
			_, err := db.Exec(`UPDATE audit_pieces SET content = $1 WHERE content = $2`, changed, stored)
			testgate.Check(t, err)
			return
		}
	}
	t.Fatalf("no piece holds %q: %v", from, rows.Err())
}

func TestTamperingInPostgreSQLIsFound(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	node, other := f.start(), f.start()
	for range 2 {
		pop(node, 20)
		node.Restart()
	}
	pop(other, 20)
	node.Stop()
	other.Stop()

	verify := []string{"audit", "verify", "--public-key", node.Path("data/audit/signing.key.pub"), "--public-key", other.Path("data/audit/signing.key.pub")}
	heads := regexp.MustCompile(`(?m)^Head +(\S+)`).FindAllStringSubmatch(f.auditor.Output(verify...), -1)
	if len(heads) != 2 {
		t.Fatalf("heads: %v", heads)
	}
	if result := f.auditor.Run(verify[:4]...); result.Code != 1 || !strings.Contains(result.Stdout, "not among the trusted keys") {
		t.Errorf("with one node's key only: %+v", result)
	}
	verify = append(verify, "--head", heads[0][1], "--head", heads[1][1])

	db := f.database()
	restore := backUp(t, db)
	execute := func(statement string) func() {
		return func() {
			_, err := db.Exec(statement)
			testgate.Check(t, err)
		}
	}
	for _, c := range []struct {
		name   string
		tamper func()
		want   string
	}{
		{"an edited record", func() { rewrite(t, db, "queue/orders", "queue/others") }, "the record was changed"},
		{"a removed segment", execute(`DELETE FROM audit_pieces WHERE path LIKE '00000002%'`), "the segment is missing"},
		{"an unlisted segment", execute(`DELETE FROM audit_files WHERE name LIKE '00000002%'`), "segment 2 is missing"},
		{"a repeated piece", execute(`INSERT INTO audit_pieces SELECT log, path, piece + 1e12, content FROM audit_pieces WHERE path LIKE '00000002%'`), "added after the segment was closed"},
		{"a broken piece", execute(`UPDATE audit_pieces SET content = substr(content, 1, 40) WHERE path LIKE '00000002%'`), "00000002-"},
		{"a changed policy", execute(`UPDATE audit_pieces SET content = 'x' WHERE path LIKE 'archive/%'`), "is not as it was noted"},
		{"a false index", execute(`UPDATE audit_pieces SET content = '{"format":1}' WHERE path LIKE 'index/%'`), "the index does not match"},
		{"a cut tail", execute(`DELETE FROM audit_files WHERE name LIKE '00000003%'`), "has the segment of this head"},
		{"a removed log", execute(`DELETE FROM audit_logs WHERE log = (SELECT min(log) FROM audit_logs)`), "has the segment of this head"},
	} {
		c.tamper()
		if result := f.auditor.Run(verify...); result.Code != 1 || !strings.Contains(result.Stdout, c.want) {
			t.Errorf("%s: want %q in %+v", c.name, c.want, result)
		}
		restore()
	}
	f.auditor.Output(verify...)
}
