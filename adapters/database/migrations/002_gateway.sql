-- What the gateway remembers: usage, the names that count against caps, and
-- tokens that were logged out. A tenant is its UUID; times are Unix seconds.

-- +goose Up

-- Usage of the last few minutes. A node writes all its tenants' counts as one
-- row, since a row for each would cost too much every few seconds.
CREATE TABLE usage_journal (
    batch TEXT NOT NULL PRIMARY KEY,
    lines TEXT NOT NULL -- each "tenant minute class requests messages bytes_in bytes_out"
);

-- The journal is moved here every few minutes.
CREATE TABLE usage_hours (
    hour      BIGINT NOT NULL,
    tenant    TEXT NOT NULL,
    class     TEXT NOT NULL,
    requests  BIGINT NOT NULL,
    messages  BIGINT NOT NULL,
    bytes_in  BIGINT NOT NULL,
    bytes_out BIGINT NOT NULL,
    minutes   TEXT NOT NULL, -- lines of "minute-of-hour requests messages bytes_in bytes_out"; a minute can repeat
    PRIMARY KEY (hour, tenant, class)
);
CREATE INDEX usage_hours_of_tenant ON usage_hours (tenant, hour);

-- What a monthly quota counts, so that a start need not sum a month of hours.
CREATE TABLE usage_months (
    month     BIGINT NOT NULL,
    tenant    TEXT NOT NULL,
    published BIGINT NOT NULL,
    PRIMARY KEY (month, tenant)
);

-- Every change to a tenant's names starts by raising its revision, which puts
-- the writers of all nodes in a line.
CREATE TABLE capped_tenants (
    tenant   TEXT NOT NULL PRIMARY KEY,
    revision BIGINT NOT NULL
);

-- Names are stored as hashes: they can be longer than an index entry, and hold any byte.
CREATE TABLE capped_names (
    tenant     TEXT NOT NULL,
    parent     TEXT NOT NULL,    -- '' for a queue; for a partition, its queue's name
    name       TEXT NOT NULL,
    holds      BIGINT NOT NULL,  -- claims and listings, less the claims that were released
    listed     BOOLEAN NOT NULL, -- the broker has shown it since the last claim
    claimed_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, parent, name)
);

CREATE TABLE revoked_tokens (
    fingerprint TEXT NOT NULL PRIMARY KEY,
    expires     BIGINT NOT NULL
);
