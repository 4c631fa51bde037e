INSERT INTO products VALUES (1, 'Teapot', 24.50, 5000), (2, 'Mug', 7.90, 8000);

BEGIN;
INSERT INTO orders (customer, product_id, quantity) VALUES ('Ada', 1, 1), ('Linus', 2, 4);
UPDATE products SET stock = stock - 1 WHERE id = 1;
COMMIT;

UPDATE orders SET status = 'paid' WHERE customer = 'Ada';
UPDATE orders SET status = 'shipped' WHERE customer = 'Ada';

BEGIN;
UPDATE products SET price = 0;  -- never reaches the stream
ROLLBACK;

DELETE FROM orders WHERE customer = 'Linus';
