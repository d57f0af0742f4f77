-- The embedded broker's topology. Pre-declared exchanges and the bindings from
-- the default exchange follow from these rows and are not stored.

-- +goose Up

-- One row. Every change locks it and raises it, which puts the writers of all
-- nodes in a line and tells readers when to load again.
CREATE TABLE topology_revision (revision BIGINT NOT NULL);
INSERT INTO topology_revision (revision) VALUES (1);

CREATE TABLE topology_vhosts (
    name               TEXT NOT NULL PRIMARY KEY,
    description        TEXT NOT NULL,
    tags               TEXT NOT NULL, -- a JSON array
    default_queue_type TEXT NOT NULL
);
INSERT INTO topology_vhosts (name, description, tags, default_queue_type)
VALUES ('/', 'Default virtual host', '[]', 'classic');

CREATE TABLE topology_exchanges (
    vhost       TEXT NOT NULL,
    name        TEXT NOT NULL,
    type        TEXT NOT NULL,
    durable     BOOLEAN NOT NULL,
    auto_delete BOOLEAN NOT NULL,
    internal    BOOLEAN NOT NULL,
    arguments   TEXT NOT NULL, -- a JSON object
    PRIMARY KEY (vhost, name)
);

CREATE TABLE topology_queues (
    vhost       TEXT NOT NULL,
    name        TEXT NOT NULL,
    type        TEXT NOT NULL,
    durable     BOOLEAN NOT NULL,
    auto_delete BOOLEAN NOT NULL,
    arguments   TEXT NOT NULL,
    PRIMARY KEY (vhost, name)
);

-- A binding is identified by all of its fields, which together can be longer
-- than an index entry may be; id is their hash.
CREATE TABLE topology_bindings (
    id               TEXT NOT NULL PRIMARY KEY,
    vhost            TEXT NOT NULL,
    source           TEXT NOT NULL,
    destination_type TEXT NOT NULL,
    destination      TEXT NOT NULL,
    routing_key      TEXT NOT NULL,
    arguments        TEXT NOT NULL
);
