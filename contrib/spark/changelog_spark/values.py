"""From the JSON of a value to a Spark value. The types are those of the header changelog.table.

A type `sql:TYPE` is a Spark type whose values were cast to strings. Each reader gives null for a
value that Spark's type cannot hold.
"""

import re
from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F

Reader = Callable[[Column], Column]

LATEST = 9223372036825200000  # Debezium's timestamp for infinity
EARLIEST = -9223372036832400000


def members(text: Column) -> Column:
    """An object's members: a string as itself, and any other value as its JSON."""
    return F.from_json(text, "map<string,string>", {"mode": "FAILFAST"})


def rescued_text(text: Column) -> Column:
    return F.coalesce(F.get_json_object(text, "$.text"), text)


def _cast(kind: str) -> Reader:
    return lambda text: text.try_cast(kind)


def _magnitude(digits: Column, negative: Column) -> Column:
    """Negating two's complement inverts each hex digit before the last that is not zero."""
    head, last, zeros = (F.regexp_extract(digits, "^(.*)([^0])(0*)$", i) for i in (1, 2, 3))
    negated = F.concat(
        F.translate(head, "0123456789ABCDEF", "FEDCBA9876543210"),
        F.translate(last, "123456789ABCDEF", "FEDCBA987654321"),
        zeros,
    )
    # Spark's own conv stops at 64 bits.
    return F.reflect(
        F.lit("org.apache.commons.lang3.math.NumberUtils"),
        F.lit("createBigInteger"),
        F.concat(F.lit("0x0"), F.when(negative, negated).otherwise(digits)),
    )


def _decimal_text(encoded: Column, scale: Column) -> Column:
    """`encoded` is the unscaled value in two's complement, as base64."""
    digits = F.hex(F.unbase64(encoded))
    negative = digits >= "8"
    padded = F.concat(
        F.repeat(F.lit("0"), scale), _magnitude(digits, negative), F.repeat(F.lit("0"), -scale)
    )
    pattern = F.format_string(r"^0*(\d+)(\d{%d})$", F.greatest(scale, F.lit(0)))
    unsigned = F.regexp_replace(padded, pattern, F.when(scale > 0, "$1.$2").otherwise("$1"))
    return F.when(encoded.isNotNull(), F.concat(F.when(negative, "-").otherwise(""), unsigned))


def _variable_decimal(text: Column) -> Column:
    scale = F.get_json_object(text, "$.scale").cast("int")
    return _decimal_text(F.get_json_object(text, "$.value"), scale)


def _timestamp(unit: int) -> Reader:
    def read(text: Column) -> Column:
        count = text.try_cast("bigint")
        micros = F.when(~count.isin(EARLIEST, LATEST), F.try_multiply(count, F.lit(unit)))
        return F.timestamp_micros(micros).cast("timestamp_ntz")

    return read


READERS: dict[str, Reader] = {
    "boolean": _cast("boolean"),
    "int16": _cast("smallint"),
    "int32": _cast("int"),
    "int64": _cast("bigint"),
    "float32": _cast("float"),
    "float64": _cast("double"),
    "variable-decimal": _variable_decimal,
    "bytes": F.unbase64,
    "bits": F.unbase64,
    "date": lambda text: F.date_from_unix_date(text.try_cast("int")),
    "time-ms": lambda text: text.try_cast("bigint") * 1000,
    "time-us": _cast("bigint"),
    "interval-us": _cast("bigint"),
    "timestamp-ms": _timestamp(1000),
    "timestamp-us": _timestamp(1),
    "timestamptz": _cast("timestamp"),
}


def _reader(kind: str) -> Reader | None:
    """None for the types that stay strings."""
    if decimal := re.fullmatch(r"decimal\((\d+),(-?\d+)\)", kind):
        precision, scale = map(int, decimal.groups())
        spark_type = kind if 0 <= scale <= precision <= 38 else "string"
        return lambda text: _decimal_text(text, F.lit(scale)).cast(spark_type)
    if kind.startswith("sql:struct"):
        return lambda text: F.from_json(text, kind.removeprefix("sql:"))
    if kind.startswith("sql:"):
        return _cast(kind.removeprefix("sql:"))
    return READERS.get(kind)


def _read_array(text: Column, read: Reader | None) -> Column:
    items = F.from_json(text, "array<string>")
    if read is None:
        return items
    fits = F.forall(items, lambda item: item.isNull() | read(item).isNotNull())
    return F.when(fits, F.transform(items, lambda item: read(item)))


def cell(kind: str, text: Column, rescued: Column) -> Column:
    """A struct of the `value`, or else, where that cannot hold it, its `text`."""
    read, is_array = _reader(kind.removesuffix("[]")), kind.endswith("[]")
    if read is None and not is_array:
        return F.struct(F.when(rescued.isNull(), text).alias("value"), rescued.alias("text"))

    usable = F.when(rescued.isNull() & ~text.startswith('{"text":'), text)
    value = read(usable) if read and not is_array else _read_array(usable, read)
    lost = rescued_text(text)
    if kind in ("timestamp-ms", "timestamp-us"):
        lost = (
            F.when(text == str(LATEST), "infinity")
            .when(text == str(EARLIEST), "-infinity")
            .otherwise(lost)
        )
    return F.struct(
        value.alias("value"), F.coalesce(rescued, F.when(value.isNull(), lost)).alias("text")
    )
