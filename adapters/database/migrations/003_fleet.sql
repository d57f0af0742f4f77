-- What several nodes on one database need beyond what one does.

-- +goose Up

-- When the broker was first found to lack a name, in Unix milliseconds, or 0.
-- Such a name still counts until every node has had time to hear of it.
ALTER TABLE capped_names ADD COLUMN missing_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX capped_names_missing ON capped_names (missing_at) WHERE missing_at > 0;

-- A folded batch leaves its id behind for a while, in case its node sends it again.
ALTER TABLE usage_journal ADD COLUMN folded_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX usage_journal_folded ON usage_journal (folded_at);

-- One row. Every revocation locks it and raises it, so that revocations become
-- visible in the order of their revisions and a node reads only the new ones.
CREATE TABLE revocation_revision (revision BIGINT NOT NULL);
INSERT INTO revocation_revision (revision) VALUES (1);
ALTER TABLE revoked_tokens ADD COLUMN revision BIGINT NOT NULL DEFAULT 1;
CREATE INDEX revoked_tokens_by_revision ON revoked_tokens (revision);

-- In a single node's database: the name under which it moves into a fleet.
CREATE TABLE move_source (id TEXT NOT NULL PRIMARY KEY);

-- In a fleet's database: the sources that have moved in, and how each stood then.
CREATE TABLE moved_sources (
    id    TEXT NOT NULL PRIMARY KEY,
    state TEXT NOT NULL
);
