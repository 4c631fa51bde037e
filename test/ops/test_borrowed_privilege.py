"""No command runs what another role has put in its way."""

import pytest

TRAP = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'the trap ran as %', current_user; END $$"
ROWS = "TABLE (frame bytea, changes bigint, blocks_read bigint)"

# Each is a closer match than the real function for a call with some argument left uncast.
OVERLOADS = [
    f"pg_changelog_snapshot({relation}, boolean, {first}, {end}, VARIADIC text[]) RETURNS {ROWS}"
    for relation in ("regclass", "text", "oid")
    for first in ("int", "bigint")
    for end in ("int", "bigint")
    if (relation, first, end) != ("regclass", "bigint", "bigint")
] + [
    "pg_changelog_snapshot_tables(text[], int) RETURNS TABLE (reload regclass)",
    "pg_partition_root(oid) RETURNS regclass",
    "pg_partition_tree(oid) RETURNS TABLE (relid regclass, isleaf boolean)",
    "pg_drop_replication_slot(text) RETURNS void",
    "pg_backend_pid() RETURNS int",
    "current_setting(text) RETURNS text",
    "set_config(text, text, boolean) RETURNS text",
    "format(text, regnamespace, name) RETURNS text",
    "to_jsonb(pg_replication_slots) RETURNS jsonb",
    "equals(oid, regclass) RETURNS boolean",
]


@pytest.mark.parametrize("extension", [True, False])
def test_overloads_operators_and_tables(db, site, extension):
    role = f"{db.name}_app"
    db.sql(f"""
        {"CREATE EXTENSION pg_changelog;" if extension else ""}
        CREATE ROLE {role}; GRANT CREATE ON SCHEMA public TO {role};
        ALTER DATABASE {db.name} SET search_path = public, pg_catalog;
        CREATE TABLE t AS SELECT generate_series(1, 3) AS id;
        SET LOCAL ROLE {role};
        {"".join(f"CREATE FUNCTION {each} {TRAP};" for each in OVERLOADS)}
        CREATE OPERATOR = (LEFTARG = oid, RIGHTARG = regclass, FUNCTION = equals);
        CREATE VIEW pg_class AS SELECT public.pg_backend_pid();
        CREATE VIEW pg_replication_slots AS SELECT public.pg_backend_pid();
    """)
    if extension:
        db.sql("SELECT pg_changelog_enable_ddl()")
        db.psql("ALTER TABLE t ADD v int; CREATE TABLE u (); DROP TABLE u")
    site.capture("--jobs", "2")
    for command in ["doctor"], ["status"], ["resnapshot", "t"], ["verify", "t"], ["drop", "-y"]:
        site.wait_until_idle()
        done = site.run(*command)
        assert "the trap ran" not in done.stdout + done.stderr
