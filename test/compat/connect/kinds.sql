-- Tables with the common column types, which Debezium and Caudal must capture alike.
CREATE SCHEMA kinds;
SET search_path = kinds, public;
CREATE EXTENSION hstore SCHEMA public;
CREATE EXTENSION citext SCHEMA public;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN price AS numeric(8, 2);
CREATE TABLE common (
  id int PRIMARY KEY, flag boolean, small smallint, big bigint, object oid, single real, wide double precision,
  exact numeric(12, 3), whole numeric(30), free numeric, cash money, cost price,
  words text, short varchar(20), padded char(5), anycase citext, blob bytea, one bit(1), bits bit(12), varying bit varying(20),
  day date, clock time, clock3 time(3), zoned timetz, moment timestamp, moment3 timestamp(3), instant timestamptz, instant3 timestamptz(3), span interval,
  name uuid, doc json, docb jsonb, markup xml, pairs hstore, feeling mood, host inet, mac macaddr, spot point,
  within int4range, during tstzrange,
  numbers int[], texts text[], prices numeric(6, 2)[], days date[], names uuid[], instants timestamptz[], feelings mood[]
);
INSERT INTO common VALUES
  (1, true, -32768, 9223372036854775807, 4000000000, 1.5, -2.25e100,
   -123456.789, 123456789012345678901234567890, 3.14159265358979323846, 1234.56, 128.00,
   E'a "quoted" \\ line\nand ñ 𝄞', 'tea', 'ab', 'MiXed', '\x00ff10', B'1', B'101000000011', B'1101',
   '2024-02-29', '23:59:58.123456', '01:02:03.5', '10:11:12.25+02', '2024-02-29 12:34:56.789012', '1969-12-31 23:59:59.999',
   '2024-02-29 12:34:56.7+05:30', '2024-02-29 12:34:56.12+00', '1 year 2 months 3 days 04:05:06.78',
   'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b": 1,  "a": [true]}', '{"b": 1,  "a": [true]}', '<a>b</a>', 'k=>v', 'glad', '192.0.2.1/24', '08:00:2b:01:02:03', '(1.5,-2)',
   '[1,10)', '[2024-01-01 00:00+00,2024-02-01 00:00+00)',
   '{1,NULL,3}', '{"a,b","",NULL,"NULL","q\"x"}', '{1.50,-0.01}', '{2000-01-01}', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}', '{"2024-02-29 12:34:56+00"}', '{sad,glad}');
INSERT INTO common (id) VALUES (2);
INSERT INTO common (id, single, wide, exact, free, cash, words, blob, bits, day, clock, zoned, moment, moment3, instant, span, numbers) VALUES
  (3, 'NaN', '-Infinity', 0, 100, -0.05, '', '', B'000000000000', '0001-01-01', '24:00', '00:00+00', 'infinity', '-infinity', 'infinity', '-1 day -00:00:01', '{}');
CREATE TABLE whole_rows (a int, b text, n int NOT NULL, note text, PRIMARY KEY (b, a));
ALTER TABLE whole_rows REPLICA IDENTITY FULL, ALTER note SET STORAGE EXTERNAL;
CREATE TABLE toasted (id bigint PRIMARY KEY, n int NOT NULL, label text NOT NULL, note text, blob bytea, doc jsonb, numbers int[], texts text[]);
ALTER TABLE toasted ALTER note SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL,
  ALTER numbers SET STORAGE EXTERNAL, ALTER texts SET STORAGE EXTERNAL;
CREATE TABLE keyless (line text);
INSERT INTO whole_rows VALUES (1, 'x', 1, repeat('long ', 600));
INSERT INTO toasted VALUES (1, 1, 'one', repeat('long ', 600), repeat('long ', 600)::bytea, to_jsonb(repeat('long ', 600)), array_fill(7, ARRAY[800]), ARRAY[repeat('long ', 600)]);
INSERT INTO keyless VALUES ('first');
