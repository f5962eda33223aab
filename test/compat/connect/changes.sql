-- Changes to the tables of kinds.sql.
SET search_path = kinds, public;
UPDATE common SET small = small + 1;
UPDATE common SET id = 4 WHERE id = 2;
DELETE FROM common WHERE id = 3;
UPDATE whole_rows SET n = 2;
UPDATE whole_rows SET a = 2;
DELETE FROM whole_rows;
UPDATE toasted SET n = 2;
DELETE FROM toasted;
INSERT INTO keyless VALUES ('second');
ALTER TABLE keyless ADD COLUMN added int;
TRUNCATE keyless;
INSERT INTO keyless VALUES ('last', 1);
