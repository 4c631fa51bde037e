"""`changelog-views`: compiles queries into the SQL with which apply keeps their results fresh."""
