"""The features of Delta's protocol that another program may turn on, and which we can honour."""

from deltalake import DeltaTable

from pg_changelog.lake.errors import LakeError

# With any other feature, reading the data files directly would give wrong rows.
_READABLE = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
# These bind a writer only where a property or a column uses them. Older protocols imply them.
_BY_PROPERTY = {"checkConstraints": "delta.constraints."}
_BY_COLUMN = {
    "invariants": "delta.invariants",
    "generatedColumns": "delta.generationExpression",
    "identityColumns": "delta.identity.",
}
_WRITABLE = {*_READABLE, *_BY_PROPERTY, "invariants", "generatedColumns"}
_WRITABLE |= {"appendOnly", "changeDataFeed"}


def require_readable(table: DeltaTable, url: str) -> None:
    protocol = table.protocol()
    found = set(protocol.reader_features or ()) - _READABLE
    found |= {"columnMapping"} if protocol.min_reader_version == 2 else set()
    found |= {"partitioning"} if table.metadata().partition_columns else set()
    _refuse(found, url, "read")


def require_writable(table: DeltaTable, url: str) -> None:
    found = set(table.protocol().writer_features or ()) - _WRITABLE
    properties = table.metadata().configuration
    for feature, prefix in _BY_PROPERTY.items():
        found |= {feature for name in properties if name.startswith(prefix)}
    if properties.get("delta.enableChangeDataFeed", "").lower() == "true":
        found.add("changeDataFeed")
    for field in table.schema().fields:
        found |= set() if field.nullable else {f"NOT NULL on {field.name}"}
        for feature, prefix in _BY_COLUMN.items():
            found |= {feature for name in field.metadata if name.startswith(prefix)}
    _refuse(found, url, "honour")


def _refuse(features: set[str], url: str, verb: str) -> None:
    if features:
        raise LakeError(
            f"another program gave {url} {', '.join(sorted(features))}, "
            f"which changelog-lake cannot {verb}",
            "undo that, as with ALTER TABLE ... DROP FEATURE in Spark, or set another target_table",
        )
