"""`changelog-kinesis`. Its modules are not an interface; use the command."""
