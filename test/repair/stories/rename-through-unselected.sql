-- A table is updated under a name that the options do not select, and comes back under a new one.
-- @capture -o tables=wanted*
CREATE TABLE wanted (id int PRIMARY KEY, note text);
INSERT INTO wanted VALUES (1, 'old');
-- @sync
ALTER TABLE wanted RENAME TO aside;
UPDATE aside SET note = 'new';
ALTER TABLE aside RENAME TO wanted_again;
