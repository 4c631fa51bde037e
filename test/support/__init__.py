"""What the pytest tests and the benchmark share. test/conftest.py is the guide."""
