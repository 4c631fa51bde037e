-- The options select an empty partition, and not its root.
-- @capture -o tables=wanted*
CREATE TABLE wanted (id int PRIMARY KEY);
-- @sync
CREATE TABLE top (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE wanted_part PARTITION OF top DEFAULT;
