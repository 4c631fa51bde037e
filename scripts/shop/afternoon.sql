-- Each order is placed and paid in transactions of its own; all are shipped in one.
DO $$
DECLARE placed bigint;
BEGIN
  FOR i IN 1..1000 LOOP
    INSERT INTO orders (customer, product_id, quantity)
    VALUES ('Customer ' || i * 37 % 400, 1 + i % 2, 1 + i % 3) RETURNING id INTO placed;
    UPDATE products SET stock = stock - (1 + i % 3) WHERE id = 1 + i % 2;
    COMMIT;
    UPDATE orders SET status = 'paid' WHERE id = placed;
    COMMIT;
  END LOOP;
END $$;

UPDATE orders SET status = 'shipped' WHERE status = 'paid';
