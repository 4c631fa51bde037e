-- A column of each type that Debezium maps, and rows with ordinary and extreme values.
CREATE EXTENSION hstore;
CREATE EXTENSION citext;
CREATE EXTENSION ltree;
CREATE TYPE mood AS ENUM ('sad', 'so so');
CREATE DOMAIN price AS numeric(8, 3);

CREATE TABLE types (
    id int PRIMARY KEY,
    bool bool, int2 int2, int8 int8, oid oid, float4 float4, float8 float8,
    fixed numeric(12, 2), wide numeric(38, 9), whole numeric(5), free numeric, price price, money money,
    text text, varchar varchar(9), char char(4), bytea bytea, uuid uuid,
    date date, time time, time0 time(0), time3 time(3), timetz timetz,
    timestamp timestamp, timestamp0 timestamp(0), timestamp3 timestamp(3), timestamptz timestamptz,
    interval interval,
    bit1 bit(1), bit12 bit(12), varbit varbit, json json, jsonb jsonb, point point,
    inet inet, cidr cidr, macaddr macaddr, int4range int4range, daterange daterange,
    mood mood, hstore hstore, citext citext, ltree ltree,
    bools bool[], ints int[], bigints int8[], floats float8[], texts text[], uuids uuid[],
    fixeds numeric(6, 2)[], frees numeric[], byteas bytea[], moods mood[], jsonbs jsonb[],
    dates date[], times time[], timetzs timetz[], timestamps timestamp[], timestamptzs timestamptz[]
);

CREATE PROCEDURE fill_types() LANGUAGE sql AS $fill$
INSERT INTO types (id) VALUES (1);
INSERT INTO types VALUES (
    2, true, 7, 9007199254740993, 4000000000, 1.5, 0.1,
    1234.50, 12345678901234567890123456789.123456789, 128, 3.140, 9.5, 1234567.89,
    E'a "b" \\ \n é 😀', 'short', 'ab', '\x00ff10', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
    '2026-03-01', '10:11:12.123456', '10:11:12', '10:11:12.123', '10:11:12.5+02',
    '2018-06-20 15:13:16.945104', '2018-06-20 15:13:16', '2018-06-20 15:13:16.945',
    '2018-06-20 15:13:16.9451+02', '1 year 2 months 3 days 04:05:06.78',
    '1', '101000000011', '1000000001', '{"a":  1}', '{"a":  [1, null]}', '(1.5,-2)',
    '192.168.0.1/24', '10.0.0.0/8', '08:00:2b:01:02:03', '[1,5]', '[2026-01-01,2026-02-01)',
    'so so', '"a b"=>"c\"d", k=>NULL', 'MiXed', 'a.b.c',
    '{t,f,NULL}', '{1,-2,NULL}', '{9007199254740993}', '{1.5,-0.25}',
    ARRAY['a', 'b c', 'NULL', NULL, '', 'q"\{,}'], '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}',
    '{1.5,-300}', '{1.50,2}', ARRAY['\x01ff'::bytea], '{sad,"so so"}', ARRAY['{"a": 1}'::jsonb],
    '{2026-03-01,1969-12-31}', '{10:11:12}', '{10:11:12+02}', '{"2018-06-20 15:13:16.945104"}',
    '{"2018-06-20 15:13:16.5+02"}');
INSERT INTO types (
    id, bool, int2, int8, float4, float8, fixed, wide, whole, free, money, text, bytea, date, time,
    timetz, timestamp, timestamp3, timestamptz, interval, bit1, bit12, varbit, hstore, ints, texts
) VALUES (
    3, false, -32768, -9223372036854775808, 3.4e38, 1e300, -1.28, -0.000000001, -129, 1e30, -0.05, '',
    '', '1969-12-31', '00:00', '00:30:00+05:30', '1969-12-31 23:59:59.999999',
    '1969-12-31 23:59:59.999', '1969-12-31 23:59:59+00', '-1 month 1 day -00:00:00.000001',
    '0', '000000000001', '0000000000', '', '{}', '{}'
), (
    4, NULL, NULL, NULL, 'NaN', '-Infinity', 0, 0, -128, 0.00, 0, NULL, NULL, '0001-01-01',
    '24:00', '23:59:59.999999-01', 'infinity', '-infinity', 'infinity', '0', NULL,
    '000000000000', '1', NULL, NULL, NULL
), (
    5, NULL, NULL, NULL, 1, 100, NULL, NULL, NULL, -256, NULL, NULL, NULL, '0044-03-15 BC', NULL, NULL,
    '0044-03-15 12:00 BC', NULL, '0044-03-15 12:00+00 BC', NULL, NULL, NULL, '', NULL, NULL, NULL
), (
    6, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '20000-01-01', NULL, NULL,
    '20000-01-01', NULL, '20000-01-01 00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL
);
$fill$;

-- Values that are stored out of line, so that an update which leaves them alone does not log them.
CREATE TABLE large (
    id int PRIMARY KEY, n int NOT NULL, label text NOT NULL DEFAULT 'x', maybe int,
    text text, bytea bytea, jsonb jsonb, hstore hstore, texts text[], ints int[], bigints int8[],
    byteas bytea[], uuids uuid[], dates date[]
);
CREATE TABLE whole (b text, a int, note text, PRIMARY KEY (a, b));
ALTER TABLE whole REPLICA IDENTITY FULL;
CREATE TABLE keyless (n int);
ALTER TABLE keyless REPLICA IDENTITY FULL;

CREATE PROCEDURE change_rows() LANGUAGE sql AS $change$
INSERT INTO large
SELECT 1, 1, 'one', 1, string_agg(h, ''), string_agg(h::bytea, ''), jsonb_agg(h), hstore(array_agg(h), array_agg(h)),
    array_agg(h), array_agg(hashtext(h)), array_agg(hashtextextended(h, 0)), array_agg(h::bytea), array_agg(h::uuid),
    array_agg(date '2000-01-01' + hashtext(h) % 100000)
FROM (SELECT md5(i::text) FROM generate_series(1, 1000) i) AS hashes (h);
UPDATE large SET n = 2;
UPDATE large SET id = 2;
DELETE FROM large;
INSERT INTO whole VALUES ('b', 1, 'first');
UPDATE whole SET note = 'second';
UPDATE whole SET a = 2;
DELETE FROM whole;
INSERT INTO keyless VALUES (1);
UPDATE keyless SET n = 2;
DELETE FROM keyless;
TRUNCATE keyless;
SELECT pg_logical_emit_message(true, 'outbox', 'hello');
$change$;
