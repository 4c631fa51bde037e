-- What a target stores about its stream tables. formats/views.md describes each column.

CREATE SEQUENCE changelog.view_ids AS int;

CREATE TABLE changelog.view_format (
    format int PRIMARY KEY,
    generation uuid NOT NULL DEFAULT gen_random_uuid()
);
INSERT INTO changelog.view_format VALUES (1);

CREATE TABLE changelog.views (
    id int PRIMARY KEY,
    relation regclass,
    name text NOT NULL,
    mode text NOT NULL,
    query text NOT NULL,
    query_path text NOT NULL,
    definition text,
    settings jsonb NOT NULL,
    notes text[] NOT NULL DEFAULT '{}',
    refreshes bigint NOT NULL DEFAULT 0,
    recomputes bigint NOT NULL DEFAULT 0,
    seconds float8 NOT NULL DEFAULT 0,
    is_stale bool NOT NULL DEFAULT false,
    cause text,
    retry_at timestamptz
);

CREATE TABLE changelog.view_sources (
    id int PRIMARY KEY,
    relation regclass,
    is_only bool NOT NULL,
    upstream int,
    first_name text NOT NULL,
    name text NOT NULL,
    oids oid[],
    members regclass[],
    state text,
    problem text
);

CREATE TABLE changelog.view_columns (
    id int PRIMARY KEY,
    source int NOT NULL,
    first_name name NOT NULL,
    name name NOT NULL,
    number int2,
    problem text
);

CREATE TABLE changelog.view_inputs (
    view int,
    alias text,
    source int NOT NULL,
    columns int[] NOT NULL,
    names text[] NOT NULL,
    PRIMARY KEY (view, alias)
);

CREATE TABLE changelog.view_lookups (
    view int,
    source int,
    method text,
    columns int[],
    PRIMARY KEY (view, source, method, columns)
);

CREATE TABLE changelog.view_steps (
    view int,
    number int,
    phase text NOT NULL,
    sql text NOT NULL,
    needs text[] NOT NULL,
    fills text,
    by_index bool NOT NULL,
    PRIMARY KEY (view, number)
);

CREATE TABLE changelog.view_marks (source int NOT NULL);
ALTER TABLE changelog.view_marks REPLICA IDENTITY FULL;
