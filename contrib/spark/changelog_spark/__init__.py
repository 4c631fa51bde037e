"""A Structured Streaming job: from Kafka or landed files, through bronze, to silver.

All work on rows is done by Spark's own expressions, on the executors. The driver sees only the
names of tables and files, descriptions of tables, and positions.
"""


class JobError(Exception):
    """Something that the user must put right. The message says how."""
