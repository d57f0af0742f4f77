-- The copies of the audit logs of a fleet's nodes. A single node leaves these empty.

-- +goose Up

CREATE TABLE audit_logs (
    log    TEXT NOT NULL PRIMARY KEY,
    pieces BIGINT NOT NULL -- the number of the last piece
);

CREATE TABLE audit_files (
    log    TEXT NOT NULL,
    folder TEXT NOT NULL, -- '' for segments; archive, index or keys
    name   TEXT NOT NULL,
    PRIMARY KEY (log, folder, name)
);

-- A file is its pieces in order. Those of a segment are zstd frames.
CREATE TABLE audit_pieces (
    log     TEXT NOT NULL,
    path    TEXT NOT NULL,
    piece   BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (log, path, piece)
);
