"""Keeps Delta tables equal to PostgreSQL's. Run it with spark-submit; see docs/spark.md."""

import sys

from changelog_spark.cli import main

if __name__ == "__main__":
    sys.exit(main())
