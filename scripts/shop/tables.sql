CREATE TABLE products (id int PRIMARY KEY, name text NOT NULL, price numeric(8,2), stock int);
CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer text NOT NULL,
  product_id int NOT NULL REFERENCES products,
  quantity int NOT NULL,
  status text NOT NULL DEFAULT 'pending'
);

-- With the old row in the WAL, the stream says exactly which columns changed.
ALTER TABLE products REPLICA IDENTITY FULL;
ALTER TABLE orders REPLICA IDENTITY FULL;
