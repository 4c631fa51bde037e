--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: changelog; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA changelog;


--
-- Name: mood; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.mood AS ENUM (
    'new',
    'paid'
);


--
-- Name: place; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.place AS (
	town text,
	floors int4range
);


--
-- Name: price; Type: DOMAIN; Schema: public; Owner: -
--

CREATE DOMAIN public.price AS numeric(8,2);


--
-- Name: alter_under_views(text, regclass); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.alter_under_views(statement text, relation regclass) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: begin_views(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.begin_views() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    wanted text := (SELECT generation || ' ' || current_date FROM changelog.view_format);
BEGIN
    PERFORM set_config('changelog.applying', 'on', true);
    IF current_setting('changelog.generation', true) IS DISTINCT FROM wanted THEN
        DISCARD TEMP;
        PERFORM changelog.view_make_changes();
        PERFORM changelog.view_bind(), set_config('changelog.generation', wanted, false);
    END IF;
END $$;


--
-- Name: doubt_view_types(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.doubt_view_types() RETURNS void
    LANGUAGE sql
    AS $$
    SELECT changelog.view_outdate(source, id) FROM changelog.view_columns
    JOIN pg_attribute ON attrelid = changelog.view_template(source) AND attname = 'c' || id
    JOIN pg_type AS t ON t.oid = atttypid WHERE typnamespace <> 'pg_catalog'::regnamespace
$$;


--
-- Name: refresh_views(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.refresh_views() RETURNS TABLE(view integer, name text, cause text)
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_column
DECLARE
    v changelog.views; obstacle text; one int; filled text[];
    counts jsonb := '{}';
    readied int[] := '{}';
BEGIN
    PERFORM changelog.view_bind();
    FOR v IN SELECT * FROM changelog.views ORDER BY id LOOP
        FOR one IN DELETE FROM changelog.view_marks RETURNING source LOOP
            PERFORM changelog.view_outdate(one);
        END LOOP;
        SELECT * INTO v FROM changelog.views WHERE id = v.id;
        UPDATE changelog.views SET name = relation FROM pg_class
        WHERE id = v.id AND oid = relation AND name <> relation::text;
        obstacle := changelog.view_obstacle(v);
        IF obstacle IS NOT NULL THEN
            UPDATE changelog.views SET cause = obstacle, retry_at = NULL, is_stale = true
            WHERE id = v.id AND cause IS DISTINCT FROM obstacle;
            CONTINUE;
        END IF;
        FOR one IN SELECT DISTINCT source FROM changelog.view_inputs
            WHERE view = v.id AND NOT counts ? source::text
        LOOP
            counts := counts || jsonb_build_object(one, changelog.view_count_changes(one));
        END LOOP;
        v.is_stale := v.is_stale OR changelog.view_is_flooded(v.id, counts);
        FOR one IN SELECT DISTINCT source FROM changelog.view_amounts(v.id, counts)
            WHERE source <> ALL (readied) AND NOT v.is_stale
        LOOP
            counts := counts || jsonb_build_object(
                one, changelog.view_ready_changes(one, counts -> one::text));
            readied := readied || one;
        END LOOP;
        SELECT array_agg(alias) INTO filled FROM changelog.view_amounts(v.id, counts);
        IF v.retry_at > clock_timestamp() THEN
            UPDATE changelog.views SET is_stale = true
            WHERE id = v.id AND NOT is_stale AND (v.is_stale OR filled IS NOT NULL);
        ELSIF v.is_stale OR v.retry_at < clock_timestamp() - interval '1 min' THEN
            PERFORM changelog.view_update(v, NULL);
        ELSIF filled IS NOT NULL THEN
            PERFORM changelog.view_update(
                v, CASE WHEN v.mode = 'differential' AND v.cause IS NULL THEN filled END);
        END IF;
    END LOOP;
    PERFORM changelog.view_clear(changelog.view_changes(id)::regclass) FROM changelog.view_sources
    WHERE counts -> id::text IS DISTINCT FROM '[]' OR id = ANY (readied);
    RETURN QUERY SELECT id, name, cause FROM changelog.views WHERE cause IS NOT NULL ORDER BY id;
END $$;


--
-- Name: view_amounts(integer, jsonb); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_amounts(id integer, counts jsonb) RETURNS TABLE(alias text, source integer, amount numeric)
    LANGUAGE sql STABLE
    AS $$
    SELECT alias, source, sum(x.amount) FROM changelog.view_inputs,
        jsonb_to_recordset(counts -> source::text) AS x (changed int[], amount bigint)
    WHERE view = id AND coalesce(changed && columns, true) GROUP BY 1, 2
$$;


--
-- Name: view_analyze(text, numeric); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_analyze(changes text, amount numeric) RETURNS void
    LANGUAGE plpgsql
    SET default_statistics_target TO '2'
    AS $$
BEGIN
    EXECUTE 'ANALYZE ' || changes || CASE WHEN amount < 200 THEN ' (w)' ELSE '' END;
END $$;


--
-- Name: view_analyze_sources(integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_analyze_sources(id integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    member regclass;
BEGIN
    FOR member IN SELECT DISTINCT unnest(members) FROM changelog.view_sources AS s
        JOIN pg_class AS c ON c.oid = s.relation JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE s.id IN (SELECT source FROM changelog.view_inputs
                       WHERE view = view_analyze_sources.id)
          AND (NOT EXISTS (SELECT FROM pg_stats
                           WHERE schemaname = nspname AND tablename = c.relname)
               OR EXISTS (SELECT FROM pg_class AS m WHERE m.oid = ANY (members) AND relkind = 'r'
                          AND pg_relation_size(m.oid) > 2 * 8192::int8 * relpages))
    LOOP
        EXECUTE 'ANALYZE ' || member;
    END LOOP;
END $$;


--
-- Name: view_ancestors(regclass); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_ancestors(child regclass) RETURNS regclass[]
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE tree (above) AS (
            SELECT inhparent FROM pg_inherits WHERE inhrelid = child
            UNION
            SELECT inhparent FROM tree JOIN pg_inherits ON inhrelid = above)
        SELECT above FROM tree ORDER BY 1);
END $$;


--
-- Name: view_bind(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_bind() RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET row_security TO 'off'
    AS $$
BEGIN
    PERFORM changelog.view_bind_source(s) FROM changelog.view_sources AS s
    WHERE state IS DISTINCT FROM changelog.view_source_state(s);
    PERFORM changelog.view_define(v) FROM changelog.views AS v
    WHERE changelog.view_query(id) IS NULL;
END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: view_sources; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_sources (
    id integer NOT NULL,
    relation regclass,
    is_only boolean NOT NULL,
    upstream integer,
    first_name text NOT NULL,
    name text NOT NULL,
    oids oid[],
    members regclass[],
    state text,
    problem text
);


--
-- Name: view_bind_columns(changelog.view_sources); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_bind_columns(s changelog.view_sources) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: view_bind_indexes(integer, regclass[], regclass[]); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_bind_indexes(source integer, members regclass[], former regclass[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: view_bind_members(changelog.view_sources); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_bind_members(INOUT s changelog.view_sources) RETURNS changelog.view_sources
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: view_bind_source(changelog.view_sources); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_bind_source(s changelog.view_sources) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: view_bind_table(changelog.view_sources); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_bind_table(INOUT s changelog.view_sources) RETURNS changelog.view_sources
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: view_bind_triggers(integer, regclass[], regclass[]); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_bind_triggers(source integer, members regclass[], ancestors regclass[]) RETURNS regclass[]
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: view_capture(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_capture() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    source int := TG_ARGV[0];
    sql text := changelog.view_capture_sql(
        source, TG_RELID, TG_OP, CASE TG_OP WHEN 'INSERT' THEN 'new_rows' ELSE 'old_rows' END);
BEGIN
    -- A statement on a partitioned table may show rows of a partition that is not yet followed.
    IF sql IS NULL OR EXISTS (
        SELECT FROM changelog.view_sources, pg_class AS c
        WHERE id = source AND c.oid = TG_RELID
          AND CASE WHEN relkind = 'p' THEN members <> changelog.view_members(relation, is_only) END)
    THEN
        INSERT INTO changelog.view_marks VALUES (source);
    ELSE
        EXECUTE sql;
    END IF;
    RETURN NULL;
END $$;


--
-- Name: view_capture_sql(integer, regclass, text, text); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_capture_sql(source integer, member regclass, operation text, rows text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $_$
DECLARE
    template regclass := changelog.view_template(source);
    fits bool; selected text; olds text; news text; differences text;
BEGIN
    SELECT bool_and(c.number IS NULL OR m.attname IS NOT NULL),
           string_agg(format(', %s AS c%s', coalesce(quote_ident(m.attname),
                             format('(NULL::%s).c%s', template, c.id)), c.id),
                      '' ORDER BY t.attnum),
           string_agg(', o.c' || c.id, '' ORDER BY t.attnum),
           string_agg(', n.c' || c.id, '' ORDER BY t.attnum),
           string_agg(format('CASE WHEN record_image_ne(ROW(o.c%1$s), ROW(n.c%1$s)) THEN %1$s END',
                             c.id), ', ')
    INTO fits, selected, olds, news, differences
    FROM changelog.view_columns AS c JOIN changelog.view_sources AS s ON s.id = c.source
    JOIN pg_attribute AS t ON t.attrelid = template AND t.attname = 'c' || c.id
    LEFT JOIN pg_attribute AS r ON r.attrelid = s.relation AND r.attnum = c.number
    LEFT JOIN pg_attribute AS m ON m.attrelid = member AND m.attname = r.attname
        AND (m.atttypid, m.atttypmod) = (t.atttypid, t.atttypmod)
    WHERE c.source = view_capture_sql.source;
    IF NOT fits THEN
        RETURN NULL;
    ELSIF operation <> 'UPDATE' THEN
        RETURN format('INSERT INTO %s SELECT %s, NULL%s FROM %s', changelog.view_changes(source),
                      CASE operation WHEN 'INSERT' THEN 1 ELSE -1 END, selected, rows);
    END IF;
    -- Old and new rows come in the same order. Any other pairing would be right too, only slower.
    RETURN format(
        'INSERT INTO %1$s SELECT pair.* '
        'FROM (SELECT row_number() OVER () AS i%2$s FROM old_rows) AS o '
        'JOIN (SELECT row_number() OVER () AS i%2$s FROM new_rows) AS n USING (i), '
        'LATERAL (SELECT array_remove(ARRAY[%3$s]::int[], NULL) OFFSET 0) AS d (changed), '
        'LATERAL (SELECT -1, d.changed%4$s UNION ALL SELECT 1, d.changed%5$s) AS pair '
        'WHERE cardinality(d.changed) > 0',
        changelog.view_changes(source), selected, differences, olds, news);
END $_$;


--
-- Name: view_changes(integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_changes(source integer) RETURNS text
    LANGUAGE sql STABLE
    RETURN (('pg_temp.view_source_'::text || source) || '_changes'::text);


--
-- Name: view_check_query(text); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_check_query(query text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    result refcursor;
BEGIN
    OPEN result FOR EXECUTE query;
    CLOSE result;
END $$;


--
-- Name: view_clear(regclass); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_clear(changes regclass) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    EXECUTE CASE WHEN pg_table_size(changes) > 128 * 1024 THEN 'TRUNCATE ' ELSE 'DELETE FROM ' END
        || changes;
END $$;


--
-- Name: view_count_changes(integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_count_changes(source integer) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
DECLARE
    counts jsonb;
BEGIN
    EXECUTE format('SELECT coalesce(jsonb_agg(x), ''[]'') FROM '
                   '(SELECT changed, w, count(*) AS amount FROM %s GROUP BY 1, 2) AS x',
                   changelog.view_changes(source)) INTO counts;
    RETURN counts;
END $$;


--
-- Name: views; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.views (
    id integer NOT NULL,
    relation regclass,
    name text NOT NULL,
    mode text NOT NULL,
    query text NOT NULL,
    query_path text NOT NULL,
    definition text,
    settings jsonb NOT NULL,
    notes text[] DEFAULT '{}'::text[] NOT NULL,
    refreshes bigint DEFAULT 0 NOT NULL,
    recomputes bigint DEFAULT 0 NOT NULL,
    seconds double precision DEFAULT 0 NOT NULL,
    is_stale boolean DEFAULT false NOT NULL,
    cause text,
    retry_at timestamp with time zone
);


--
-- Name: view_define(changelog.views); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_define(v changelog.views) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: view_follow(integer, text[]); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_follow(id integer, filled text[]) RETURNS void
    LANGUAGE plpgsql
    SET random_page_cost TO '1.1'
    SET enable_seqscan TO 'on'
    SET enable_bitmapscan TO 'on'
    SET from_collapse_limit TO '12'
    SET join_collapse_limit TO '12'
    AS $$
DECLARE
    inputs text := changelog.view_inputs_clause(id, true);
    step changelog.view_steps; amount bigint; filling text; gathered bigint;
    used text[] := '{}';
BEGIN
    PERFORM changelog.view_make_scratch(id);
    FOR step IN SELECT * FROM changelog.view_steps
        WHERE view = id AND phase = 'delta' ORDER BY number
    LOOP
        CONTINUE WHEN NOT step.needs <@ filled;
        IF filling <> coalesce(step.fills, '') THEN
            PERFORM changelog.view_analyze(filling, gathered);
            filling := NULL;
        END IF;
        PERFORM set_config('enable_seqscan', (NOT step.by_index)::text, true),
                set_config('enable_bitmapscan', (NOT step.by_index)::text, true);
        EXECUTE changelog.view_statement(inputs, step.sql);
        GET DIAGNOSTICS amount := ROW_COUNT;
        CONTINUE WHEN amount = 0 OR step.fills IS NULL;
        IF filling IS NULL THEN
            filling := step.fills;
            gathered := 0;
            filled := filled || filling;
            used := used || filling;
        END IF;
        gathered := gathered + amount;
    END LOOP;
    PERFORM changelog.view_clear(unnest(used)::regclass);
END $$;


--
-- Name: view_indexes(regclass[], integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_indexes(tables regclass[], source integer) RETURNS SETOF regclass
    LANGUAGE sql STABLE
    AS $_$
    SELECT indexrelid FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = ANY (tables)
      AND relname ~ format('^changelog_view_%s_\d+$', coalesce(source::text, '\d+'))
$_$;


--
-- Name: view_inputs_clause(integer, boolean); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_inputs_clause(id integer, with_changes boolean) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (
        SELECT string_agg(
            format('%s AS NOT MATERIALIZED (SELECT %s FROM %s%s)', alias, own,
                   CASE WHEN is_only THEN 'ONLY ' END, s.name)
            || CASE WHEN with_changes THEN format(
                ', %s_changes AS NOT MATERIALIZED (SELECT %s FROM %s '
                'WHERE coalesce(changed && %L, true))',
                alias, concat_ws(', ', shared, 'w'), changelog.view_changes(s.id), columns)
               ELSE '' END, ', ' ORDER BY alias)
        FROM changelog.view_inputs AS i JOIN changelog.view_sources AS s ON s.id = i.source,
        LATERAL (SELECT string_agg(format('%I AS %s', c.name, u.name), ', ') AS own,
                        string_agg(format('c%s AS %s', c.id, u.name), ', ') AS shared
                 FROM unnest(columns, names) AS u (id, name)
                 JOIN changelog.view_columns AS c USING (id)) AS lists
        WHERE i.view = view_inputs_clause.id);
END $$;


--
-- Name: view_is_applying(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_is_applying() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (NOT (current_setting('changelog.applying'::text, true) IS DISTINCT FROM 'on'::text));


--
-- Name: view_is_flooded(integer, jsonb); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_is_flooded(id integer, counts jsonb) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    changes numeric := (SELECT sum(amount) FROM changelog.view_amounts(id, counts));
BEGIN
    RETURN changes > 10000 AND changes > (
        SELECT sum(changelog.view_source_rows(source)) / 4
        FROM changelog.view_inputs WHERE view = id);
END $$;


--
-- Name: view_make_changes(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_make_changes() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    source int;
BEGIN
    FOR source IN SELECT id FROM changelog.view_sources LOOP
        EXECUTE format('CREATE TABLE %s (LIKE %s)', changelog.view_changes(source),
                       changelog.view_template(source));
    END LOOP;
END $$;


--
-- Name: view_make_scratch(integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_make_scratch(id integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    step changelog.view_steps;
BEGIN
    FOR step IN SELECT * FROM changelog.view_steps
        WHERE view = id AND phase = 'scratch' AND to_regclass(fills) IS NULL
    LOOP
        EXECUTE format('CREATE TABLE %s AS %s WITH NO DATA', step.fills,
                       changelog.view_statement(changelog.view_inputs_clause(id, false), step.sql));
    END LOOP;
END $$;


--
-- Name: view_mark(); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_mark() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO changelog.view_marks VALUES (TG_ARGV[0]::int);
    RETURN NULL;
END $$;


--
-- Name: view_members(regclass, boolean); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_members(top regclass, is_only boolean) RETURNS regclass[]
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE tree (member) AS (
            SELECT oid FROM pg_class WHERE oid = top
            UNION
            SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member WHERE NOT is_only)
        SELECT member FROM tree ORDER BY 1);
END $$;


--
-- Name: view_obstacle(changelog.views); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_obstacle(v changelog.views) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    found text := (
        SELECT coalesce(s.problem, min(c.problem), 'it reads ' || u.name
                        || CASE WHEN u.cause IS NOT NULL THEN ', which is broken' END)
        FROM changelog.view_inputs AS i JOIN changelog.view_sources AS s ON s.id = i.source
        LEFT JOIN changelog.view_columns AS c ON c.id = ANY (i.columns)
        LEFT JOIN changelog.views AS u ON u.id = s.upstream
        WHERE i.view = v.id GROUP BY s.id, u.id ORDER BY 1 LIMIT 1);
    query regclass := changelog.view_query(v.id);
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = v.relation) THEN
        RETURN 'its view was dropped without changelog-views';
    ELSIF found IS NOT NULL THEN
        RETURN found;
    ELSIF query IS NULL THEN
        RETURN 'its query is no longer valid';
    ELSIF v.is_stale THEN
        -- A table or column that has taken another's place must be the one that the query names.
        IF changelog.view_types(query) <> changelog.view_types(v.relation) OR EXISTS (
            SELECT s.relation::oid, c.number FROM changelog.view_inputs AS i
            JOIN changelog.view_sources AS s ON s.id = i.source
            JOIN changelog.view_columns AS c ON c.id = ANY (i.columns) WHERE i.view = v.id
            EXCEPT SELECT * FROM changelog.view_reads(query))
        THEN
            RETURN 'its query now means other columns';
        END IF;
    END IF;
    RETURN NULL;
END $$;


--
-- Name: view_outdate(integer, integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_outdate(source integer, column_id integer DEFAULT NULL::integer) RETURNS void
    LANGUAGE sql
    AS $$
    UPDATE changelog.views SET is_stale = true WHERE NOT is_stale AND id IN (
        SELECT view FROM changelog.view_inputs AS i
        WHERE i.source = view_outdate.source AND (column_id IS NULL OR column_id = ANY (columns)))
$$;


--
-- Name: view_query(integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_query(view integer) RETURNS regclass
    LANGUAGE sql STABLE
    RETURN to_regclass((('changelog.view_'::text || view) || '_query'::text));


--
-- Name: view_reads(regclass); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_reads(top regclass) RETURNS TABLE(relation oid, number integer)
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE found (relation, number) AS (
        SELECT top::oid, 0
        UNION
        SELECT refobjid, refobjsubid FROM found
        JOIN pg_rewrite AS rule ON ev_class = relation AND ev_type = '1'
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
        WHERE refclassid = 'pg_class'::regclass)
    TABLE found
$$;


--
-- Name: view_ready_changes(integer, jsonb); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_ready_changes(source integer, counts jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $_$
DECLARE
    deleted numeric; inserted numeric; total numeric; columns text;
BEGIN
    SELECT sum(amount) FILTER (WHERE changed IS NULL AND w < 0),
           sum(amount) FILTER (WHERE changed IS NULL AND w > 0), sum(amount)
    INTO deleted, inserted, total
    FROM jsonb_to_recordset(counts) AS x (changed int[], w int, amount bigint);
    IF inserted > 0 AND deleted > changelog.view_source_rows(source) / 10 THEN
        SELECT string_agg(', ' || attname, '' ORDER BY attnum) INTO columns FROM pg_attribute
        WHERE attrelid = changelog.view_template(source) AND attnum > 2 AND NOT attisdropped;
        EXECUTE format(
            'WITH gone AS (DELETE FROM %1$s WHERE changed IS NULL '
            ' RETURNING *, ROW(0%2$s)::text COLLATE "C" AS image) '
            'INSERT INTO %1$s SELECT sign(net), NULL%2$s FROM (SELECT DISTINCT ON (image) *, '
            ' sum(w) OVER (PARTITION BY image)::bigint AS net FROM gone) AS x, '
            ' generate_series(1, abs(net))', changelog.view_changes(source), columns);
        counts := changelog.view_count_changes(source);
    END IF;
    IF total > 0 THEN
        PERFORM changelog.view_analyze(changelog.view_changes(source), total);
    END IF;
    RETURN counts;
END $_$;


--
-- Name: view_recompute(integer, boolean); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_recompute(id integer, is_first boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    inputs text := changelog.view_inputs_clause(id, false);
    statement text;
BEGIN
    PERFORM changelog.view_analyze_sources(id);
    FOR statement IN SELECT sql FROM changelog.view_steps
        WHERE view = id AND (phase = 'full' OR is_first AND phase = 'index') ORDER BY number
    LOOP
        EXECUTE changelog.view_statement(inputs, statement);
    END LOOP;
END $$;


--
-- Name: view_require(boolean); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_require(holds boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT holds THEN
        RAISE 'a row that was to be removed is not stored';
    END IF;
END $$;


--
-- Name: view_source_rows(integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_source_rows(source integer) RETURNS double precision
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (SELECT coalesce(sum(greatest(reltuples, 0)), 0) FROM changelog.view_sources, pg_class
            WHERE id = source AND oid = ANY (members) AND relkind = 'r');
END $$;


--
-- Name: view_source_state(changelog.view_sources); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_source_state(s changelog.view_sources) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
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


--
-- Name: view_statement(text, text); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_statement(inputs text, sql text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN ((inputs IS NULL) OR (sql !~ '^(WITH|INSERT|SELECT) '::text)) THEN sql WHEN (sql ~~ 'WITH %'::text) THEN ((('WITH '::text || inputs) || ', '::text) || substr(sql, 6)) ELSE ((('WITH '::text || inputs) || ' '::text) || sql) END;


--
-- Name: view_swap_settings(jsonb); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_swap_settings(settings jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
DECLARE
    before jsonb := (SELECT jsonb_object_agg(key, current_setting(key)) FROM jsonb_each(settings));
BEGIN
    PERFORM set_config(key, value, true) FROM jsonb_each_text(settings);
    RETURN before;
END $$;


--
-- Name: view_template(integer); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_template(source integer) RETURNS regclass
    LANGUAGE sql STABLE
    RETURN (('changelog.view_source_'::text || source))::regclass;


--
-- Name: view_type(pg_attribute); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_type(a pg_attribute) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT format_type(a.atttypid, a.atttypmod) || CASE WHEN a.attcollation IN (0, 100) THEN ''
        ELSE ' COLLATE ' || a.attcollation::regcollation END
$$;


--
-- Name: view_types(regclass); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_types(relation regclass) RETURNS text[]
    LANGUAGE sql STABLE
    AS $$
    SELECT ARRAY(SELECT changelog.view_type(a) FROM pg_attribute AS a
                 WHERE attrelid = relation AND attnum > 0 ORDER BY attnum)
$$;


--
-- Name: view_update(changelog.views, text[]); Type: FUNCTION; Schema: changelog; Owner: -
--

CREATE FUNCTION changelog.view_update(v changelog.views, filled text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    began timestamptz := clock_timestamp();
    before jsonb := changelog.view_swap_settings(v.settings);
    delta_failure text; failure text; took interval;
BEGIN
    IF filled IS NOT NULL THEN
        BEGIN
            PERFORM changelog.view_follow(v.id, filled);
        EXCEPTION WHEN OTHERS THEN
            delta_failure := SQLERRM;
            filled := NULL;
        END;
    END IF;
    IF filled IS NULL THEN
        BEGIN
            PERFORM changelog.view_recompute(v.id, false);
        EXCEPTION WHEN OTHERS THEN
            failure := SQLERRM;
        END;
    END IF;
    PERFORM changelog.view_swap_settings(before);
    IF delta_failure IS NOT NULL AND failure IS NULL THEN
        RAISE WARNING 'stream table % was recomputed, because its delta failed: %', v.name,
            delta_failure;
    END IF;
    took := clock_timestamp() - began;
    UPDATE changelog.views SET refreshes = refreshes + 1,
        recomputes = recomputes + (filled IS NULL)::int,
        seconds = seconds + extract(epoch FROM took), is_stale = false, cause = failure,
        -- Tries that fail take at most a tenth of apply's time, unless they are quick.
        retry_at = CASE WHEN failure IS NOT NULL
                        THEN clock_timestamp() + 10 * took - interval '2 s' END
    WHERE id = v.id;
END $$;


--
-- Name: behind; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.behind (
    table_id oid NOT NULL,
    "position" pg_lsn NOT NULL
);


--
-- Name: position; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog."position" (
    format integer NOT NULL,
    source text NOT NULL,
    log_id text NOT NULL,
    filters text NOT NULL,
    subscriber text,
    holder text,
    "position" pg_lsn NOT NULL,
    changes bigint DEFAULT 0 NOT NULL,
    conflicts bigint DEFAULT 0 NOT NULL,
    late_up_to oid NOT NULL,
    types bytea DEFAULT '\x'::bytea NOT NULL
);


--
-- Name: tables; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.tables (
    id oid NOT NULL,
    table_id oid NOT NULL,
    schema_name text,
    table_name text,
    gap text,
    conflicts bigint NOT NULL,
    parent oid NOT NULL,
    has_beginning boolean NOT NULL,
    may_have_rows boolean NOT NULL,
    named_at pg_lsn NOT NULL,
    moved_at pg_lsn NOT NULL,
    description bytea NOT NULL,
    columns bytea NOT NULL,
    fill_columns integer[] NOT NULL,
    fills bytea[] NOT NULL
);


--
-- Name: view_10_limit_8; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_10_limit_8 (
    id_1 integer,
    total_4 public.price
);

ALTER TABLE ONLY changelog.view_10_limit_8 REPLICA IDENTITY FULL;


--
-- Name: orders; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.orders (
    id integer NOT NULL,
    customer_id integer,
    status public.mood,
    total public.price
);


--
-- Name: view_10_query; Type: VIEW; Schema: changelog; Owner: -
--

CREATE VIEW changelog.view_10_query AS
 SELECT orders.id,
    orders.total
   FROM public.orders
  ORDER BY orders.total DESC
 LIMIT 2;


--
-- Name: view_10_rows_7; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_10_rows_7 (
    id_1 integer,
    total_4 public.price,
    row_hash bigint
);

ALTER TABLE ONLY changelog.view_10_rows_7 REPLICA IDENTITY FULL;


--
-- Name: view_1_groups_21; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_1_groups_21 (
    name_7 text,
    sum_9 numeric,
    max_10 integer
);

ALTER TABLE ONLY changelog.view_1_groups_21 REPLICA IDENTITY FULL;


--
-- Name: customers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.customers (
    id integer NOT NULL,
    name text,
    home public.place
);


--
-- Name: view_1_query; Type: VIEW; Schema: changelog; Owner: -
--

CREATE VIEW changelog.view_1_query AS
 SELECT c.name,
    sum((o.total)::numeric) AS total,
    max(o.id) AS latest
   FROM (public.orders o
     JOIN public.customers c ON ((c.id = o.customer_id)))
  GROUP BY c.name;


--
-- Name: view_1_rows_20; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_1_rows_20 (
    name_7 text,
    id_1 integer,
    row_hash bigint
);

ALTER TABLE ONLY changelog.view_1_rows_20 REPLICA IDENTITY FULL;


--
-- Name: view_1_tally_18; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_1_tally_18 (
    name_7 text,
    total_11_scale numeric,
    n bigint,
    total_11_n bigint,
    total_11_sum numeric
);

ALTER TABLE ONLY changelog.view_1_tally_18 REPLICA IDENTITY FULL;


--
-- Name: view_columns; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_columns (
    id integer NOT NULL,
    source integer NOT NULL,
    first_name name NOT NULL,
    name name NOT NULL,
    number smallint,
    problem text
);


--
-- Name: view_format; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_format (
    format integer NOT NULL,
    generation uuid DEFAULT gen_random_uuid() NOT NULL
);


--
-- Name: view_ids; Type: SEQUENCE; Schema: changelog; Owner: -
--

CREATE SEQUENCE changelog.view_ids
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: view_inputs; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_inputs (
    view integer NOT NULL,
    alias text NOT NULL,
    source integer NOT NULL,
    columns integer[] NOT NULL,
    names text[] NOT NULL
);


--
-- Name: view_lookups; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_lookups (
    view integer NOT NULL,
    source integer NOT NULL,
    method text NOT NULL,
    columns integer[] NOT NULL
);


--
-- Name: view_marks; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_marks (
    source integer NOT NULL
);

ALTER TABLE ONLY changelog.view_marks REPLICA IDENTITY FULL;


--
-- Name: view_source_2; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_source_2 (
    w integer,
    changed integer[],
    c3 integer,
    c4 integer,
    c5 public.price
);


--
-- Name: view_source_6; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_source_6 (
    w integer,
    changed integer[],
    c7 integer,
    c8 text
);


--
-- Name: view_steps; Type: TABLE; Schema: changelog; Owner: -
--

CREATE TABLE changelog.view_steps (
    view integer NOT NULL,
    number integer NOT NULL,
    phase text NOT NULL,
    sql text NOT NULL,
    needs text[] NOT NULL,
    fills text,
    by_index boolean NOT NULL
);


--
-- Name: customers_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.customers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    MAXVALUE 2147483647
    CACHE 1;


--
-- Name: customers_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.customers_id_seq OWNED BY public.customers.id;


--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.events (
    id bigint,
    kind text
);


--
-- Name: early; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.early (
)
INHERITS (public.events);
ALTER TABLE ONLY public.early ALTER COLUMN id SET NOT NULL;


--
-- Name: largest; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.largest AS
 SELECT stored.id_1 AS id,
    stored.total_4 AS total
   FROM changelog.view_10_limit_8 stored
  ORDER BY stored.total_4 DESC;


--
-- Name: late; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.late (
)
INHERITS (public.events);
ALTER TABLE ONLY public.late ALTER COLUMN id SET NOT NULL;


--
-- Name: revenue; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.revenue AS
 SELECT stored.name_7 AS name,
    stored.sum_9 AS total,
    stored.max_10 AS latest
   FROM changelog.view_1_groups_21 stored;


--
-- Name: visits; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.visits (
    page text,
    at json
);


--
-- Name: customers id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.customers ALTER COLUMN id SET DEFAULT nextval('public.customers_id_seq'::regclass);


--
-- Data for Name: behind; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.behind (table_id, "position") FROM stdin;
16412	0/1D5C7C8
\.


--
-- Data for Name: position; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog."position" (format, source, log_id, filters, subscriber, holder, "position", changes, conflicts, late_up_to, types) FROM stdin;
1	database db1 of system 7725354593419374849	aaff43ba8ac51fc6		apply	3e22a5bc83127e93	0/1E23BD9	23	0	0	\\x61003136333836007075626c6963005f6d6f6f64003136333837003000000065003136333837007075626c6963006d6f6f64003000300000002b00313633383700006e657700300031363338380000002b003136333837000070616964003000313633393000000061003136333931007075626c6963005f7072696365003136333932003000000064003136333932007075626c696300707269636500313730300030006e756d6572696328382c3229000061003136333934007075626c6963005f706c616365003136333935003000000063003136333935007075626c696300706c616365003000300000002b0031363339350000746f776e0032350031007465787400002b0031363339350000666c6f6f72730033393034003200696e743472616e6765000061003136333938007075626c6963005f637573746f6d657273003136333939003000000061003136343036007075626c6963005f6f7264657273003136343037003000000061003136343133007075626c6963005f766973697473003136343134003000000061003136343138007075626c6963005f6576656e7473003136343139003000000061003136343233007075626c6963005f6561726c79003136343234003000000061003136343238007075626c6963005f6c6174650031363432390030000000
\.


--
-- Data for Name: tables; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.tables (id, table_id, schema_name, table_name, gap, conflicts, parent, has_beginning, may_have_rows, named_at, moved_at, description, columns, fill_columns, fills) FROM stdin;
16397	16397	public	customers	\N	0	0	t	t	0/1D5C7C8	0/0	\\x86a57461626c6593cd400da67075626c6963a9637573746f6d657273a773746f72616765cd400da86964656e74697479a164a36b65799100ab7072696d6172795f6b65799100a7636f6c756d6e73939601a269640301c09317a7696e7465676572ff9602a46e616d650800c09319a474657874ff9603a4686f6d650000c093cd400bac7075626c69632e706c616365ff	\\x2b003100006964003233002d310000002b003200006e616d65003235002d310000002b00330000686f6d65003136333935002d31000000	{}	{}
16412	16412	public	visits	\N	0	0	t	t	0/1D5C7C8	0/0	\\x86a57461626c6593cd401ca67075626c6963a6766973697473a773746f72616765cd401ca86964656e74697479a166a36b657990ab7072696d6172795f6b657990a7636f6c756d6e73929601a4706167650800c09319a474657874ff9602a261740000c09372a46a736f6eff	\\x2b0031000070616765003235002d310000002b00320000617400313134002d31000000	{}	{}
16405	16405	public	orders	\N	0	0	t	t	0/1D5C7C8	0/0	\\x86a57461626c6593cd4015a67075626c6963a66f7264657273a773746f72616765cd4015a86964656e74697479a164a36b65799100ab7072696d6172795f6b65799100a7636f6c756d6e73949601a269640301c09317a7696e7465676572ff9602ab637573746f6d65725f69640300c09317a7696e7465676572ff9603a67374617475730000c093cd4003ab7075626c69632e6d6f6f64ff9704a5746f74616c0700c093cd4008ac7075626c69632e7072696365ff93cd06a4ac6e756d6572696328382c3229ce00080006	\\x2b003100006964003233002d310000002b00320000637573746f6d65725f6964003233002d310000002b00330000737461747573003136333837002d310000002b00340000746f74616c003136333932002d31000000	{}	{}
16417	16417	public	events	\N	0	0	t	f	0/1D5C7C8	0/0	\\x87a57461626c6593cd4021a67075626c6963a66576656e7473ab706172746974696f6e6564c3a773746f7261676500a86964656e74697479a164a36b65799100ab7072696d6172795f6b65799100a7636f6c756d6e73929601a269640401c09314a6626967696e74ff9602a46b696e640800c09319a474657874ff	\\x2b003100006964003230002d310000002b003200006b696e64003235002d31000000	{2}	{"\\\\x88a57461626c6593cd4021a67075626c6963a66576656e7473a46c65616693cd4026a67075626c6963a56561726c79ab706172746974696f6e6564c3a773746f72616765cd4026a86964656e74697479a164a36b65799100ab7072696d6172795f6b65799100a7636f6c756d6e73929601a269640401c09314a6626967696e74ff9602a46b696e640800a5636c69636b9319a474657874ff"}
16422	16417	public	early	\N	0	16417	f	t	0/1D5C7C8	0/0	\\x88a57461626c6593cd4021a67075626c6963a66576656e7473a46c65616693cd4026a67075626c6963a56561726c79ab706172746974696f6e6564c3a773746f72616765cd4026a86964656e74697479a164a36b65799100ab7072696d6172795f6b65799100a7636f6c756d6e73929601a269640401c09314a6626967696e74ff9602a46b696e640800a5636c69636b9319a474657874ff	\\x	{}	{}
16427	16417	public	late	\N	0	16417	f	t	0/1D5C7C8	0/0	\\x88a57461626c6593cd4021a67075626c6963a66576656e7473a46c65616693cd402ba67075626c6963a46c617465ab706172746974696f6e6564c3a773746f72616765cd402ba86964656e74697479a164a36b65799100ab7072696d6172795f6b65799100a7636f6c756d6e73929601a269640401c09314a6626967696e74ff9602a46b696e640800a5636c69636b9319a474657874ff	\\x	{}	{}
\.


--
-- Data for Name: view_10_limit_8; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_10_limit_8 (id_1, total_4) FROM stdin;
6	9.00
5	7.50
\.


--
-- Data for Name: view_10_rows_7; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_10_rows_7 (id_1, total_4, row_hash) FROM stdin;
1	1.50	3453557757285368944
2	3.00	-1381258102857285116
3	4.50	7688428587375689876
4	6.00	6164873995524954853
5	7.50	1008092822699805356
6	9.00	-4128946777913506285
\.


--
-- Data for Name: view_1_groups_21; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_1_groups_21 (name_7, sum_9, max_10) FROM stdin;
Ann	18.00	6
Bé	13.50	5
\.


--
-- Data for Name: view_1_rows_20; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_1_rows_20 (name_7, id_1, row_hash) FROM stdin;
Bé	1	-2360727209142038564
Ann	2	6126589109367891141
Bé	3	-759179800142479237
Ann	4	6908927681655603585
Bé	5	6023984778924200270
Ann	6	61102012418423419
\.


--
-- Data for Name: view_1_tally_18; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_1_tally_18 (name_7, total_11_scale, n, total_11_n, total_11_sum) FROM stdin;
Ann	2	3	3	18.00
Bé	2	3	3	13.50
\.


--
-- Data for Name: view_columns; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_columns (id, source, first_name, name, number, problem) FROM stdin;
7	6	id	id	1	\N
8	6	name	name	2	\N
3	2	id	id	1	\N
4	2	customer_id	customer_id	2	\N
5	2	total	total	4	\N
\.


--
-- Data for Name: view_format; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_format (format, generation) FROM stdin;
1	946f8ce5-13c2-47f1-9476-0728b1a1028b
\.


--
-- Data for Name: view_inputs; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_inputs (view, alias, source, columns, names) FROM stdin;
1	orders_12	2	{3,4,5}	{id_1,customer_id_2,total_4}
1	customers_13	6	{7,8}	{id_6,name_7}
10	orders_6	2	{3,5}	{id_1,total_4}
\.


--
-- Data for Name: view_lookups; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_lookups (view, source, method, columns) FROM stdin;
1	2	btree	{4}
1	6	btree	{7}
\.


--
-- Data for Name: view_marks; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_marks (source) FROM stdin;
\.


--
-- Data for Name: view_source_2; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_source_2 (w, changed, c3, c4, c5) FROM stdin;
\.


--
-- Data for Name: view_source_6; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_source_6 (w, changed, c7, c8) FROM stdin;
\.


--
-- Data for Name: view_sources; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_sources (id, relation, is_only, upstream, first_name, name, oids, members, state, problem) FROM stdin;
6	public.customers	f	\N	public.customers	public.customers	{16470,16634}	{public.customers}	a4ec2da52e384c9c5fbe53ec77d0c49a	\N
2	public.orders	f	\N	public.orders	public.orders	{16485,16629}	{public.orders}	8b368ba16c7e0e8cd6071d386d4aaef6	\N
\.


--
-- Data for Name: view_steps; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.view_steps (view, number, phase, sql, needs, fills, by_index) FROM stdin;
1	0	scratch	SELECT id_1, total_4, name_7, 0::int8 AS w FROM (SELECT id_1, total_4, name_7 FROM orders_12 AS i0, customers_13 AS i1 WHERE (id_6 = customer_id_2)) AS x	{}	pg_temp.view_1_join_14_changes	f
1	1	delta	INSERT INTO pg_temp.view_1_join_14_changes SELECT id_1, total_4, name_7, i0.w AS w FROM orders_12_changes AS i0, customers_13 AS i1 WHERE (id_6 = customer_id_2)	{orders_12}	pg_temp.view_1_join_14_changes	f
1	2	delta	INSERT INTO pg_temp.view_1_join_14_changes SELECT id_1, total_4, name_7, i1.w AS w FROM orders_12 AS i0, customers_13_changes AS i1 WHERE (id_6 = customer_id_2)	{customers_13}	pg_temp.view_1_join_14_changes	f
1	3	delta	INSERT INTO pg_temp.view_1_join_14_changes SELECT id_1, total_4, name_7, -i0.w * i1.w AS w FROM orders_12_changes AS i0, customers_13_changes AS i1 WHERE (id_6 = customer_id_2)	{customers_13,orders_12}	pg_temp.view_1_join_14_changes	f
1	4	full	DELETE FROM changelog.view_1_tally_18	{}	\N	f
1	5	full	INSERT INTO changelog.view_1_tally_18 SELECT name_7, total_11_scale, sum(n) AS n, sum(total_11_n) AS total_11_n, sum(total_11_sum) AS total_11_sum FROM (SELECT name_7, coalesce(scale(total_11), total_11) AS total_11_scale, w AS n, w * num_nonnulls(total_11) AS total_11_n, w * total_11::numeric AS total_11_sum FROM (SELECT *, 1 AS w FROM (SELECT name_7, total_15 AS total_11, id_1 FROM (SELECT name_7, (total_4)::numeric AS total_15, id_1 FROM (SELECT id_1, total_4, name_7 FROM orders_12 AS i0, customers_13 AS i1 WHERE (id_6 = customer_id_2)) AS i0) AS i0) AS x) AS x) AS x GROUP BY name_7, total_11_scale HAVING sum(n) <> 0	{}	\N	f
1	6	index	CREATE INDEX ON changelog.view_1_tally_18 (hash_record_extended(ROW(name_7), 0))	{}	\N	f
1	7	full	ANALYZE changelog.view_1_tally_18	{}	\N	f
1	8	delta	WITH gone AS (DELETE FROM changelog.view_1_tally_18 WHERE hash_record_extended(ROW(name_7), 0) = ANY (ARRAY(SELECT DISTINCT hash_record_extended(ROW(name_7), 0) FROM (SELECT name_7, total_15 AS total_11, id_1, i0.w AS w FROM (SELECT name_7, (total_4)::numeric AS total_15, id_1, i0.w AS w FROM pg_temp.view_1_join_14_changes AS i0) AS i0) AS x)) RETURNING *) INSERT INTO changelog.view_1_tally_18 SELECT name_7, total_11_scale, sum(n) AS n, sum(total_11_n) AS total_11_n, sum(total_11_sum) AS total_11_sum FROM (TABLE gone UNION ALL SELECT name_7, coalesce(scale(total_11), total_11) AS total_11_scale, w AS n, w * num_nonnulls(total_11) AS total_11_n, w * total_11::numeric AS total_11_sum FROM (SELECT name_7, total_15 AS total_11, id_1, i0.w AS w FROM (SELECT name_7, (total_4)::numeric AS total_15, id_1, i0.w AS w FROM pg_temp.view_1_join_14_changes AS i0) AS i0) AS x) AS x GROUP BY name_7, total_11_scale HAVING sum(n) <> 0	{pg_temp.view_1_join_14_changes}	\N	t
1	9	full	DELETE FROM changelog.view_1_rows_20	{}	\N	f
1	10	full	INSERT INTO changelog.view_1_rows_20 SELECT name_7, id_1, hashtextextended(ROW(name_7, id_1)::text COLLATE "C", 0) AS row_hash FROM (SELECT name_7, id_1 FROM (SELECT name_7, total_15 AS total_11, id_1 FROM (SELECT name_7, (total_4)::numeric AS total_15, id_1 FROM (SELECT id_1, total_4, name_7 FROM orders_12 AS i0, customers_13 AS i1 WHERE (id_6 = customer_id_2)) AS i0) AS i0) AS i0) AS x	{}	\N	f
1	11	index	CREATE INDEX ON changelog.view_1_rows_20 (row_hash)	{}	\N	f
1	12	index	CREATE INDEX ON changelog.view_1_rows_20 (hash_record_extended(ROW(name_7), 0), id_1 DESC NULLS LAST)	{}	\N	f
1	13	full	ANALYZE changelog.view_1_rows_20	{}	\N	f
1	14	scratch	SELECT name_7, id_1, 0::int8 AS w FROM changelog.view_1_rows_20 AS x	{}	pg_temp.view_1_rows_20_changes	f
1	15	delta	INSERT INTO pg_temp.view_1_rows_20_changes SELECT name_7, id_1, sum(w) FROM (SELECT name_7, id_1, i0.w AS w FROM (SELECT name_7, total_15 AS total_11, id_1, i0.w AS w FROM (SELECT name_7, (total_4)::numeric AS total_15, id_1, i0.w AS w FROM pg_temp.view_1_join_14_changes AS i0) AS i0) AS i0) AS x GROUP BY name_7, id_1 HAVING sum(w) <> 0	{pg_temp.view_1_join_14_changes}	pg_temp.view_1_rows_20_changes	f
1	16	delta	WITH gone AS (DELETE FROM changelog.view_1_rows_20 WHERE ctid = ANY (ARRAY(SELECT found.place FROM (SELECT w, ROW(name_7, id_1)::text COLLATE "C" AS image FROM pg_temp.view_1_rows_20_changes WHERE w < 0) AS d, LATERAL (SELECT ctid AS place FROM changelog.view_1_rows_20 WHERE row_hash = hashtextextended(image, 0) AND ROW(name_7, id_1)::text COLLATE "C" = image LIMIT -w) AS found)) RETURNING 1) SELECT changelog.view_require(count(*) = (SELECT -sum(least(w, 0)) FROM pg_temp.view_1_rows_20_changes)) FROM gone	{pg_temp.view_1_rows_20_changes}	\N	t
1	17	delta	INSERT INTO changelog.view_1_rows_20 SELECT name_7, id_1, hashtextextended(ROW(name_7, id_1)::text COLLATE "C", 0) FROM pg_temp.view_1_rows_20_changes, generate_series(1, w)	{pg_temp.view_1_rows_20_changes}	\N	f
1	18	full	DELETE FROM changelog.view_1_groups_21	{}	\N	f
1	19	full	INSERT INTO changelog.view_1_groups_21 SELECT name_7, sum_9, max_10 FROM (SELECT name_7, CASE WHEN sum(total_11_n) > 0 THEN sum(CASE WHEN scale(total_11_scale) IS NULL THEN total_11_scale ELSE total_11_sum END) END AS sum_9, (SELECT max(id_1) FROM (SELECT * FROM changelog.view_1_rows_20 AS t WHERE (hash_record_extended(ROW(t.name_7), 0) = hash_record_extended(ROW(g.name_7), 0)) AND (record_eq(ROW(t.name_7), ROW(g.name_7))) ORDER BY id_1 DESC NULLS LAST LIMIT 1) AS t) AS max_10 FROM (SELECT * FROM changelog.view_1_tally_18 WHERE true) AS g GROUP BY name_7 OFFSET 0) AS x	{}	\N	f
1	20	index	CREATE INDEX ON changelog.view_1_groups_21 (hash_record_extended(ROW(name_7), 0))	{}	\N	f
1	21	full	ANALYZE changelog.view_1_groups_21	{}	\N	f
1	22	delta	WITH gone AS (DELETE FROM changelog.view_1_groups_21 WHERE hash_record_extended(ROW(name_7), 0) = ANY (ARRAY(SELECT DISTINCT hash_record_extended(ROW(name_7), 0) FROM (SELECT name_7, total_15 AS total_11, id_1, i0.w AS w FROM (SELECT name_7, (total_4)::numeric AS total_15, id_1, i0.w AS w FROM pg_temp.view_1_join_14_changes AS i0) AS i0) AS x)) RETURNING name_7, sum_9, max_10, -1 AS w) INSERT INTO changelog.view_1_groups_21 SELECT name_7, sum_9, max_10 FROM (SELECT name_7, CASE WHEN sum(total_11_n) > 0 THEN sum(CASE WHEN scale(total_11_scale) IS NULL THEN total_11_scale ELSE total_11_sum END) END AS sum_9, (SELECT max(id_1) FROM (SELECT * FROM changelog.view_1_rows_20 AS t WHERE (hash_record_extended(ROW(t.name_7), 0) = hash_record_extended(ROW(g.name_7), 0)) AND (record_eq(ROW(t.name_7), ROW(g.name_7))) ORDER BY id_1 DESC NULLS LAST LIMIT 1) AS t) AS max_10 FROM (SELECT * FROM changelog.view_1_tally_18 WHERE hash_record_extended(ROW(name_7), 0) = ANY (ARRAY(SELECT DISTINCT hash_record_extended(ROW(name_7), 0) FROM (SELECT name_7, total_15 AS total_11, id_1, i0.w AS w FROM (SELECT name_7, (total_4)::numeric AS total_15, id_1, i0.w AS w FROM pg_temp.view_1_join_14_changes AS i0) AS i0) AS x))) AS g GROUP BY name_7 OFFSET 0) AS x	{pg_temp.view_1_join_14_changes}	\N	t
10	0	full	DELETE FROM changelog.view_10_rows_7	{}	\N	f
10	1	full	INSERT INTO changelog.view_10_rows_7 SELECT id_1, total_4, hashtextextended(ROW(id_1, total_4)::text COLLATE "C", 0) AS row_hash FROM orders_6 AS x	{}	\N	f
10	2	index	CREATE INDEX ON changelog.view_10_rows_7 (row_hash)	{}	\N	f
10	3	index	CREATE INDEX ON changelog.view_10_rows_7 (total_4 DESC)	{}	\N	f
10	4	full	ANALYZE changelog.view_10_rows_7	{}	\N	f
10	5	scratch	SELECT id_1, total_4, 0::int8 AS w FROM changelog.view_10_rows_7 AS x	{}	pg_temp.view_10_rows_7_changes	f
10	6	delta	INSERT INTO pg_temp.view_10_rows_7_changes SELECT id_1, total_4, sum(w) FROM orders_6_changes AS x GROUP BY id_1, total_4 HAVING sum(w) <> 0	{orders_6}	pg_temp.view_10_rows_7_changes	f
10	7	delta	WITH gone AS (DELETE FROM changelog.view_10_rows_7 WHERE ctid = ANY (ARRAY(SELECT found.place FROM (SELECT w, ROW(id_1, total_4)::text COLLATE "C" AS image FROM pg_temp.view_10_rows_7_changes WHERE w < 0) AS d, LATERAL (SELECT ctid AS place FROM changelog.view_10_rows_7 WHERE row_hash = hashtextextended(image, 0) AND ROW(id_1, total_4)::text COLLATE "C" = image LIMIT -w) AS found)) RETURNING 1) SELECT changelog.view_require(count(*) = (SELECT -sum(least(w, 0)) FROM pg_temp.view_10_rows_7_changes)) FROM gone	{pg_temp.view_10_rows_7_changes}	\N	t
10	8	delta	INSERT INTO changelog.view_10_rows_7 SELECT id_1, total_4, hashtextextended(ROW(id_1, total_4)::text COLLATE "C", 0) FROM pg_temp.view_10_rows_7_changes, generate_series(1, w)	{pg_temp.view_10_rows_7_changes}	\N	f
10	9	full	DELETE FROM changelog.view_10_limit_8	{}	\N	f
10	10	full	INSERT INTO changelog.view_10_limit_8 SELECT id_1, total_4 FROM (SELECT * FROM changelog.view_10_rows_7 AS t ORDER BY total_4 DESC OFFSET (0) FETCH FIRST ((2)::int8 + (0)) ROWS ONLY) AS x ORDER BY total_4 DESC OFFSET (0) FETCH FIRST (2) ROWS ONLY	{}	\N	f
10	11	full	ANALYZE changelog.view_10_limit_8	{}	\N	f
10	12	delta	WITH gone AS (DELETE FROM changelog.view_10_limit_8 WHERE true RETURNING id_1, total_4, -1 AS w) INSERT INTO changelog.view_10_limit_8 SELECT id_1, total_4 FROM (SELECT * FROM changelog.view_10_rows_7 AS t ORDER BY total_4 DESC OFFSET (0) FETCH FIRST ((2)::int8 + (0)) ROWS ONLY) AS x ORDER BY total_4 DESC OFFSET (0) FETCH FIRST (2) ROWS ONLY	{pg_temp.view_10_rows_7_changes}	\N	t
\.


--
-- Data for Name: views; Type: TABLE DATA; Schema: changelog; Owner: -
--

COPY changelog.views (id, relation, name, mode, query, query_path, definition, settings, notes, refreshes, recomputes, seconds, is_stale, cause, retry_at) FROM stdin;
1	public.revenue	public.revenue	differential	SELECT name, sum(total) AS total, max(o.id) AS latest\n        FROM orders o JOIN customers c ON c.id = customer_id GROUP BY name	public	 SELECT c.name,\n    sum((o.total)::numeric) AS total,\n    max(o.id) AS latest\n   FROM (public.orders o\n     JOIN public.customers c ON ((c.id = o.customer_id)))\n  GROUP BY c.name;	{"lc_time": "C", "TimeZone": "UTC", "DateStyle": "ISO, MDY", "lc_numeric": "C", "lc_monetary": "C", "search_path": "pg_catalog", "bytea_output": "hex", "IntervalStyle": "postgres", "extra_float_digits": "1", "transform_null_equals": "off", "default_text_search_config": "pg_catalog.english"}	{}	0	0	0	f	\N	\N
10	public.largest	public.largest	differential	SELECT id, total FROM orders ORDER BY total DESC LIMIT 2	public	 SELECT orders.id,\n    orders.total\n   FROM public.orders\n  ORDER BY orders.total DESC\n LIMIT 2;	{"lc_time": "C", "TimeZone": "UTC", "DateStyle": "ISO, MDY", "lc_numeric": "C", "lc_monetary": "C", "search_path": "pg_catalog", "bytea_output": "hex", "IntervalStyle": "postgres", "extra_float_digits": "1", "transform_null_equals": "off", "default_text_search_config": "pg_catalog.english"}	{}	0	0	0	f	\N	\N
\.


--
-- Data for Name: customers; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.customers (id, name, home) FROM stdin;
1	Ann	(Oslo,"[1,3)")
2	Bé	\N
\.


--
-- Data for Name: early; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.early (id, kind) FROM stdin;
8	click
9	click
\.


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.events (id, kind) FROM stdin;
\.


--
-- Data for Name: late; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.late (id, kind) FROM stdin;
10	click
11	click
\.


--
-- Data for Name: orders; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.orders (id, customer_id, status, total) FROM stdin;
3	2	new	4.50
4	1	new	6.00
5	2	new	7.50
6	1	new	9.00
1	2	paid	1.50
2	1	paid	3.00
\.


--
-- Data for Name: visits; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.visits (page, at) FROM stdin;
/	{}
/	{}
\.


--
-- Name: view_ids; Type: SEQUENCE SET; Schema: changelog; Owner: -
--

SELECT pg_catalog.setval('changelog.view_ids', 10, true);


--
-- Name: customers_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.customers_id_seq', 2, true);


--
-- Name: behind behind_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.behind
    ADD CONSTRAINT behind_pkey PRIMARY KEY (table_id);


--
-- Name: position position_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog."position"
    ADD CONSTRAINT position_pkey PRIMARY KEY (format);


--
-- Name: tables tables_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.tables
    ADD CONSTRAINT tables_pkey PRIMARY KEY (id);


--
-- Name: view_columns view_columns_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.view_columns
    ADD CONSTRAINT view_columns_pkey PRIMARY KEY (id);


--
-- Name: view_format view_format_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.view_format
    ADD CONSTRAINT view_format_pkey PRIMARY KEY (format);


--
-- Name: view_inputs view_inputs_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.view_inputs
    ADD CONSTRAINT view_inputs_pkey PRIMARY KEY (view, alias);


--
-- Name: view_lookups view_lookups_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.view_lookups
    ADD CONSTRAINT view_lookups_pkey PRIMARY KEY (view, source, method, columns);


--
-- Name: view_sources view_sources_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.view_sources
    ADD CONSTRAINT view_sources_pkey PRIMARY KEY (id);


--
-- Name: view_steps view_steps_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.view_steps
    ADD CONSTRAINT view_steps_pkey PRIMARY KEY (view, number);


--
-- Name: views views_pkey; Type: CONSTRAINT; Schema: changelog; Owner: -
--

ALTER TABLE ONLY changelog.views
    ADD CONSTRAINT views_pkey PRIMARY KEY (id);


--
-- Name: customers customers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (id);


--
-- Name: early early_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.early
    ADD CONSTRAINT early_pkey PRIMARY KEY (id);


--
-- Name: late late_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.late
    ADD CONSTRAINT late_pkey PRIMARY KEY (id);


--
-- Name: orders orders_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);


--
-- Name: view_10_rows_7_row_hash_idx; Type: INDEX; Schema: changelog; Owner: -
--

CREATE INDEX view_10_rows_7_row_hash_idx ON changelog.view_10_rows_7 USING btree (row_hash);


--
-- Name: view_10_rows_7_total_4_idx; Type: INDEX; Schema: changelog; Owner: -
--

CREATE INDEX view_10_rows_7_total_4_idx ON changelog.view_10_rows_7 USING btree (total_4 DESC);


--
-- Name: view_1_groups_21_hash_record_extended_idx; Type: INDEX; Schema: changelog; Owner: -
--

CREATE INDEX view_1_groups_21_hash_record_extended_idx ON changelog.view_1_groups_21 USING btree (hash_record_extended(ROW(name_7), (0)::bigint));


--
-- Name: view_1_rows_20_hash_record_extended_id_1_idx; Type: INDEX; Schema: changelog; Owner: -
--

CREATE INDEX view_1_rows_20_hash_record_extended_id_1_idx ON changelog.view_1_rows_20 USING btree (hash_record_extended(ROW(name_7), (0)::bigint), id_1 DESC NULLS LAST);


--
-- Name: view_1_rows_20_row_hash_idx; Type: INDEX; Schema: changelog; Owner: -
--

CREATE INDEX view_1_rows_20_row_hash_idx ON changelog.view_1_rows_20 USING btree (row_hash);


--
-- Name: view_1_tally_18_hash_record_extended_idx; Type: INDEX; Schema: changelog; Owner: -
--

CREATE INDEX view_1_tally_18_hash_record_extended_idx ON changelog.view_1_tally_18 USING btree (hash_record_extended(ROW(name_7), (0)::bigint));


--
-- Name: changelog_view_2_9; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changelog_view_2_9 ON public.orders USING btree (customer_id);


--
-- Name: orders changelog_view_2_delete; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_2_delete AFTER DELETE ON public.orders REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT WHEN (changelog.view_is_applying()) EXECUTE FUNCTION changelog.view_capture('2');

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER changelog_view_2_delete;


--
-- Name: orders changelog_view_2_insert; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_2_insert AFTER INSERT ON public.orders REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT WHEN (changelog.view_is_applying()) EXECUTE FUNCTION changelog.view_capture('2');

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER changelog_view_2_insert;


--
-- Name: orders changelog_view_2_other; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_2_other AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.orders FOR EACH STATEMENT WHEN ((NOT changelog.view_is_applying())) EXECUTE FUNCTION changelog.view_mark('2');

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER changelog_view_2_other;


--
-- Name: orders changelog_view_2_update; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_2_update AFTER UPDATE ON public.orders REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT WHEN (changelog.view_is_applying()) EXECUTE FUNCTION changelog.view_capture('2');

ALTER TABLE public.orders ENABLE ALWAYS TRIGGER changelog_view_2_update;


--
-- Name: customers changelog_view_6_delete; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_6_delete AFTER DELETE ON public.customers REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT WHEN (changelog.view_is_applying()) EXECUTE FUNCTION changelog.view_capture('6');

ALTER TABLE public.customers ENABLE ALWAYS TRIGGER changelog_view_6_delete;


--
-- Name: customers changelog_view_6_insert; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_6_insert AFTER INSERT ON public.customers REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT WHEN (changelog.view_is_applying()) EXECUTE FUNCTION changelog.view_capture('6');

ALTER TABLE public.customers ENABLE ALWAYS TRIGGER changelog_view_6_insert;


--
-- Name: customers changelog_view_6_other; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_6_other AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.customers FOR EACH STATEMENT WHEN ((NOT changelog.view_is_applying())) EXECUTE FUNCTION changelog.view_mark('6');

ALTER TABLE public.customers ENABLE ALWAYS TRIGGER changelog_view_6_other;


--
-- Name: customers changelog_view_6_update; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER changelog_view_6_update AFTER UPDATE ON public.customers REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT WHEN (changelog.view_is_applying()) EXECUTE FUNCTION changelog.view_capture('6');

ALTER TABLE public.customers ENABLE ALWAYS TRIGGER changelog_view_6_update;


--
-- Name: FUNCTION view_mark(); Type: ACL; Schema: changelog; Owner: -
--

REVOKE ALL ON FUNCTION changelog.view_mark() FROM PUBLIC;


--
-- PostgreSQL database dump complete
--


