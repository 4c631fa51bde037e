-- Keeps what the stream tables know of their sources in step with DDL: names, partitions, triggers
-- and indexes. A table or column is followed through renames. Once it is dropped, another that has
-- its last or its first name takes its place.

CREATE FUNCTION changelog.view_outdate(source int, column_id int DEFAULT NULL) RETURNS void
LANGUAGE sql AS $$
    UPDATE changelog.views SET is_stale = true WHERE NOT is_stale AND id IN (
        SELECT view FROM changelog.view_inputs AS i
        WHERE i.source = view_outdate.source AND (column_id IS NULL OR column_id = ANY (columns)))
$$;

-- All in the catalog that a source's binding depends on.
CREATE FUNCTION changelog.view_source_state(s changelog.view_sources) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    members oid[] := changelog.view_members(s.relation, s.is_only);
    tables oid[] := members || changelog.view_ancestors(s.relation)::oid[];
BEGIN
    RETURN md5(ROW(
        coalesce(s.relation::text, to_regclass(s.name)::text, to_regclass(s.first_name)::text),
        changelog.view_template(s.id)::oid, tables,
        ARRAY(SELECT ROW(attnum, attname, atttypid, atttypmod, attcollation) FROM pg_attribute
              WHERE attrelid = s.relation AND attnum > 0 ORDER BY attnum),
        ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = ANY (members) ORDER BY 1),
        ARRAY(SELECT oid FROM pg_trigger WHERE tgrelid = ANY (tables) AND tgenabled = 'A'
              ORDER BY 1),
        ARRAY(SELECT DISTINCT view FROM changelog.view_lookups WHERE source = s.id ORDER BY 1)
    )::text);
END $$;

-- After a restore from a dump, the OIDs are others, and columns may have other numbers.
CREATE FUNCTION changelog.view_bind_table(INOUT s changelog.view_sources) LANGUAGE plpgsql AS $$
DECLARE
    template oid := changelog.view_template(s.id);
BEGIN
    s.relation := (
        SELECT oid FROM unnest(ARRAY[s.relation, to_regclass(s.name), to_regclass(s.first_name)])
        WITH ORDINALITY AS u (id, rank) JOIN pg_class ON oid = u.id
        WHERE relkind IN ('r', 'p') ORDER BY rank LIMIT 1);
    IF s.oids <> ARRAY[s.relation::oid, template] THEN
        UPDATE changelog.view_columns SET number = NULL WHERE source = s.id;
        PERFORM changelog.view_outdate(s.id);
    END IF;
    s.oids := ARRAY[s.relation::oid, template];
    s.name := coalesce(s.relation::text, s.name);
    s.problem := CASE WHEN s.relation IS NULL THEN format('table %s was dropped', s.name) END;
END $$;

CREATE FUNCTION changelog.view_bind_columns(s changelog.view_sources) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    c changelog.view_columns; a pg_attribute; wanted text; before int2;
BEGIN
    FOR c IN SELECT * FROM changelog.view_columns WHERE source = s.id LOOP
        SELECT * INTO a FROM pg_attribute
        WHERE attrelid = s.relation AND attnum > 0 AND NOT attisdropped
          AND (attnum = c.number OR attname IN (c.name, c.first_name))
        ORDER BY attnum = c.number DESC, attname = c.name DESC LIMIT 1;
        SELECT changelog.view_type(t) INTO wanted FROM pg_attribute AS t
        WHERE attrelid = changelog.view_template(s.id) AND attname = 'c' || c.id;
        before := c.number;
        c.name := coalesce(a.attname, c.name);
        c.problem := CASE
            WHEN a.attnum IS NULL THEN format('column %I of %s was dropped', c.name, s.name)
            WHEN changelog.view_type(a) <> wanted THEN format(
                'column %I of %s was %s, and is now %s', c.name, s.name, wanted,
                changelog.view_type(a)) END;
        c.number := CASE WHEN c.problem IS NULL THEN a.attnum END;
        UPDATE changelog.view_columns SET (name, number, problem) = (c.name, c.number, c.problem)
        WHERE id = c.id;
        IF c.number IS DISTINCT FROM before THEN
            PERFORM changelog.view_outdate(s.id, c.id);
        END IF;
    END LOOP;
END $$;

-- Gives each of `members` the triggers of a source, and takes them from all other tables. A write
-- through one of the `ancestors` fires no trigger of a member. Returns the members that lacked one.
CREATE FUNCTION changelog.view_bind_triggers(source int, members regclass[], ancestors regclass[])
RETURNS regclass[] LANGUAGE plpgsql AS $$
DECLARE
    prefix text := format('changelog_view_%s_', source);
    t record;
    lacked regclass[] := '{}';
BEGIN
    FOR t IN SELECT tgname, tgrelid::regclass AS relation FROM pg_trigger
        WHERE starts_with(tgname, prefix) AND (tgenabled <> 'A' OR tgrelid <> ALL (
            CASE WHEN tgname = prefix || 'below' THEN ancestors ELSE members END))
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', t.tgname, t.relation);
    END LOOP;
    FOR t IN SELECT k.*, relation, relkind FROM (VALUES
            ('insert', members, 'NEW TABLE new_rows'), ('delete', members, 'OLD TABLE old_rows'),
            ('update', members, 'OLD TABLE old_rows NEW TABLE new_rows'),
            ('other', members, NULL), ('below', ancestors, NULL)) AS k (kind, tables, rows),
            unnest(tables) AS relation JOIN pg_class ON oid = relation
        WHERE NOT EXISTS (
            SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = prefix || kind)
    LOOP
        EXECUTE format('CREATE TRIGGER %I AFTER ', prefix || t.kind) || CASE
            WHEN t.rows IS NOT NULL THEN format(
                '%s ON %s REFERENCING %s WHEN (changelog.view_is_applying()) '
                'EXECUTE FUNCTION changelog.view_capture(%s)', t.kind, t.relation, t.rows, source)
            -- Apply writes through a partitioned table, but never through an inherited one.
            ELSE format(
                'INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s WHEN (%s) '
                'EXECUTE FUNCTION changelog.view_mark(%s)', t.relation,
                CASE WHEN t.kind = 'below' AND t.relkind = 'p' THEN 'true'
                     ELSE 'NOT changelog.view_is_applying()' END, source) END;
        EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I', t.relation,
                       prefix || t.kind);
        lacked := lacked || t.relation;
    END LOOP;
    RETURN lacked;
END $$;

-- The rows of a new partition count as inserts. Those of one that has gone cannot be read any more.
CREATE FUNCTION changelog.view_bind_members(INOUT s changelog.view_sources) LANGUAGE plpgsql AS $$
DECLARE
    before regclass[] := s.members;
    lacked regclass[]; member regclass; sql text;
BEGIN
    s.members := changelog.view_members(s.relation, s.is_only);
    lacked := changelog.view_bind_triggers(s.id, s.members, changelog.view_ancestors(s.relation));
    IF NOT before <@ s.members OR before && lacked THEN
        PERFORM changelog.view_outdate(s.id);
        RETURN;
    END IF;
    FOR member IN SELECT unnest(s.members) EXCEPT SELECT unnest(before) LOOP
        sql := changelog.view_capture_sql(s.id, member, 'INSERT', 'ONLY ' || member);
        IF sql IS NOT NULL AND changelog.view_is_applying() THEN
            EXECUTE sql;
        ELSE
            PERFORM changelog.view_outdate(s.id);
        END IF;
    END LOOP;
END $$;

-- Creates the indexes that a source's lookups lack, and drops those of its own that none uses.
CREATE FUNCTION changelog.view_bind_indexes(source int, members regclass[], former regclass[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    wish record; index regclass; name text;
    kept regclass[] := '{}';
BEGIN
    FOR wish IN SELECT member::regclass, relnamespace::regnamespace AS schema, method,
               array_agg(a.attnum) AS numbers,
               string_agg(quote_ident(a.attname), ', ' ORDER BY array_position(columns, c.id))
                   AS list
        FROM (SELECT DISTINCT method, columns FROM changelog.view_lookups AS l
              WHERE l.source = view_bind_indexes.source) AS l
        JOIN changelog.view_columns AS c ON c.id = ANY (columns) AND c.number IS NOT NULL
        CROSS JOIN unnest(members) AS member JOIN pg_class ON oid = member AND relkind = 'r'
        JOIN pg_attribute AS a ON attrelid = member AND attname = c.name
        GROUP BY 1, 2, 3, columns ORDER BY cardinality(columns) DESC
    LOOP
        SELECT indexrelid INTO index FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
        JOIN pg_am AS m ON m.oid = relam,
        LATERAL (SELECT (indkey::int2[])[0:indnkeyatts - 1]) AS k (keys)
        WHERE indrelid = wish.member AND indisvalid AND indpred IS NULL
          AND amname IN ('btree', wish.method)
          AND (keys[:cardinality(wish.numbers)] @> wish.numbers
               OR indisunique AND keys <@ wish.numbers)
        ORDER BY starts_with(relname, 'changelog_view_'), indexrelid = ANY (kept) DESC LIMIT 1;
        IF NOT FOUND THEN
            name := format('changelog_view_%s_%s', source, nextval('changelog.view_ids'));
            EXECUTE format('CREATE INDEX %I ON %s USING %s (%s)', name, wish.member, wish.method,
                           wish.list);
            index := format('%s.%I', wish.schema, name);
        END IF;
        kept := kept || index;
    END LOOP;
    FOR index IN SELECT changelog.view_indexes(members || former, source) EXCEPT SELECT unnest(kept)
    LOOP
        EXECUTE 'DROP INDEX ' || index;
    END LOOP;
END $$;

CREATE FUNCTION changelog.view_bind_source(s changelog.view_sources) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    former regclass[] := s.members;
BEGIN
    s := changelog.view_bind_table(s);
    UPDATE changelog.view_sources
    SET (relation, name, oids, problem) = (s.relation, s.name, s.oids, s.problem) WHERE id = s.id;
    PERFORM changelog.view_bind_columns(s);
    s := changelog.view_bind_members(s);
    PERFORM changelog.view_bind_indexes(s.id, s.members, former);
    UPDATE changelog.view_sources SET members = s.members, state = changelog.view_source_state(s)
    WHERE id = s.id;
EXCEPTION WHEN OTHERS THEN
    UPDATE changelog.view_sources SET state = NULL,
        problem = format('table %s cannot be followed: %s', name, SQLERRM)
    WHERE id = s.id;
END $$;

-- Creates a stream table's query again, as the server last printed it or else as it was given.
CREATE FUNCTION changelog.view_define(v changelog.views) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    attempt record; before jsonb;
BEGIN
    FOR attempt IN SELECT * FROM (VALUES
        (v.definition, v.settings),
        (v.query, v.settings || jsonb_build_object('search_path', v.query_path))
    ) AS a (sql, settings) LOOP
        BEGIN
            before := changelog.view_swap_settings(attempt.settings);
            EXECUTE format('CREATE VIEW changelog.view_%s_query AS %s', v.id, attempt.sql);
            PERFORM changelog.view_swap_settings(before);
            RETURN;
        EXCEPTION WHEN OTHERS THEN
            -- The stream table is broken until a later try succeeds, and view_obstacle says why.
        END;
    END LOOP;
END $$;

CREATE FUNCTION changelog.view_bind() RETURNS void LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
BEGIN
    PERFORM changelog.view_bind_source(s) FROM changelog.view_sources AS s
    WHERE state IS DISTINCT FROM changelog.view_source_state(s);
    PERFORM changelog.view_define(v) FROM changelog.views AS v
    WHERE changelog.view_query(id) IS NULL;
END $$;

-- Runs DDL for apply. What stream tables have put in its way is taken away, and then put back.
CREATE FUNCTION changelog.alter_under_views(statement text, relation regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v changelog.views; index regclass; before jsonb;
BEGIN
    BEGIN
        EXECUTE statement;
        RETURN;
    EXCEPTION
        WHEN dependent_objects_still_exist THEN
            NULL;
        WHEN feature_not_supported OR undefined_object OR datatype_mismatch THEN
            -- A column's new type may not suit its index.
            FOR index IN
                SELECT changelog.view_indexes(changelog.view_members(relation, false), NULL)
            LOOP
                EXECUTE 'DROP INDEX ' || index;
            END LOOP;
    END;
    UPDATE changelog.view_sources AS s SET name = s.relation FROM pg_class WHERE oid = s.relation;
    FOR v IN SELECT * FROM changelog.views WHERE changelog.view_query(id) IS NOT NULL LOOP
        before := changelog.view_swap_settings(v.settings);
        UPDATE changelog.views SET definition = pg_get_viewdef(changelog.view_query(id))
        WHERE id = v.id;
        PERFORM changelog.view_swap_settings(before);
        EXECUTE 'DROP VIEW ' || changelog.view_query(v.id);
    END LOOP;
    EXECUTE statement;
    PERFORM changelog.view_bind();
END $$;

-- For apply, when a label or an attribute has changed what stored values mean.
CREATE FUNCTION changelog.doubt_view_types() RETURNS void LANGUAGE sql AS $$
    SELECT changelog.view_outdate(source, id) FROM changelog.view_columns
    JOIN pg_attribute ON attrelid = changelog.view_template(source) AND attname = 'c' || id
    JOIN pg_type AS t ON t.oid = atttypid WHERE typnamespace <> 'pg_catalog'::regnamespace
$$;
