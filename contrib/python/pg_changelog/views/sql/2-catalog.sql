-- Questions to the server's catalog. No function here changes what is stored.

CREATE FUNCTION changelog.view_is_applying() RETURNS bool LANGUAGE sql STABLE
RETURN current_setting('changelog.applying', true) IS NOT DISTINCT FROM 'on';

-- Sets these settings for the transaction, and returns what they were.
CREATE FUNCTION changelog.view_swap_settings(settings jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    before jsonb := (SELECT jsonb_object_agg(key, current_setting(key)) FROM jsonb_each(settings));
BEGIN
    PERFORM set_config(key, value, true) FROM jsonb_each_text(settings);
    RETURN before;
END $$;

-- Raises the server's own error unless the text is one query. It reads no row.
CREATE FUNCTION changelog.view_check_query(query text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    result refcursor;
BEGIN
    OPEN result FOR EXECUTE query;
    CLOSE result;
END $$;

-- A table, and its partitions and children at any depth.
CREATE FUNCTION changelog.view_members(top regclass, is_only bool) RETURNS regclass[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE tree (member) AS (
            SELECT oid FROM pg_class WHERE oid = top
            UNION
            SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member WHERE NOT is_only)
        SELECT member FROM tree ORDER BY 1);
END $$;

CREATE FUNCTION changelog.view_ancestors(child regclass) RETURNS regclass[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE tree (above) AS (
            SELECT inhparent FROM pg_inherits WHERE inhrelid = child
            UNION
            SELECT inhparent FROM tree JOIN pg_inherits ON inhrelid = above)
        SELECT above FROM tree ORDER BY 1);
END $$;

-- The relations and columns that a view depends on, also through other views. 0 is no column.
CREATE FUNCTION changelog.view_reads(top regclass) RETURNS TABLE (relation oid, number int)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE found (relation, number) AS (
        SELECT top::oid, 0
        UNION
        SELECT refobjid, refobjsubid FROM found
        JOIN pg_rewrite AS rule ON ev_class = relation AND ev_type = '1'
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
        WHERE refclassid = 'pg_class'::regclass)
    TABLE found
$$;

-- A column's type, as a cast would name it.
CREATE FUNCTION changelog.view_type(a pg_attribute) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format_type(a.atttypid, a.atttypmod) || CASE WHEN a.attcollation IN (0, 100) THEN ''
        ELSE ' COLLATE ' || a.attcollation::regcollation END
$$;

CREATE FUNCTION changelog.view_types(relation regclass) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT changelog.view_type(a) FROM pg_attribute AS a
                 WHERE attrelid = relation AND attnum > 0 ORDER BY attnum)
$$;

-- The empty table that has the layout of a source's changes.
CREATE FUNCTION changelog.view_template(source int) RETURNS regclass LANGUAGE sql STABLE
RETURN ('changelog.view_source_' || source)::regclass;

-- The temporary table that holds a source's changes during a batch.
CREATE FUNCTION changelog.view_changes(source int) RETURNS text LANGUAGE sql STABLE
RETURN 'pg_temp.view_source_' || source || '_changes';

-- The ordinary view that holds a stream table's query, unless DDL has made that invalid.
CREATE FUNCTION changelog.view_query(view int) RETURNS regclass LANGUAGE sql STABLE
RETURN to_regclass('changelog.view_' || view || '_query');

-- The indexes of these tables that were made for a source, or for any if that is NULL.
CREATE FUNCTION changelog.view_indexes(tables regclass[], source int) RETURNS SETOF regclass
LANGUAGE sql STABLE AS $$
    SELECT indexrelid FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = ANY (tables)
      AND relname ~ format('^changelog_view_%s_\d+$', coalesce(source::text, '\d+'))
$$;

-- Puts the definitions of a stream table's inputs before a statement, under today's names.
CREATE FUNCTION changelog.view_inputs_clause(id int, with_changes bool) RETURNS text
LANGUAGE plpgsql STABLE AS $$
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

CREATE FUNCTION changelog.view_statement(inputs text, sql text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN inputs IS NULL OR sql !~ '^(WITH|INSERT|SELECT) ' THEN sql
            WHEN sql LIKE 'WITH %' THEN 'WITH ' || inputs || ', ' || substr(sql, 6)
            ELSE 'WITH ' || inputs || ' ' || sql END;
