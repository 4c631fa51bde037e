"""SQL that renders values as text and as JSON."""

import pyarrow as pa

_NUMBER = r"'-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]+)?'"
# What moves a terminal's cursor, starts an escape sequence, or reorders a line.
_CONTROLS = r"\x00-\x09\x0B-\x1F\x7F-\x9F\x{2028}-\x{202E}\x{2066}-\x{2069}"


def text(value: str, arrow: pa.DataType) -> str:
    """Renders a value much as PostgreSQL does, and always in a form that it can read back."""
    if pa.types.is_list(arrow):
        element = text("item", arrow.value_type)
        plain = (
            rf"""regexp_full_match({element}, '[^\s{{}}",\\]+') AND upper({element}) <> 'NULL'"""
        )
        quoted = rf"""'"' || regexp_replace({element}, '["\\]', '\\\0', 'g') || '"'"""
        return _bracketed(value, f"coalesce(if({plain}, {element}, {quoted}), 'NULL')", "{}")
    if pa.types.is_binary(arrow):
        return rf"('\x' || lower(hex({value})))"
    if pa.types.is_floating(arrow):
        return (
            f"CASE WHEN isnan({value}) THEN 'NaN' "
            f"WHEN isinf({value}) THEN if({value} < 0, '-Infinity', 'Infinity') "
            f"ELSE {value}::VARCHAR END"
        )
    if pa.types.is_decimal(arrow):
        # DuckDB leaves out the 0 before the point where the type has no digit for it.
        return rf"regexp_replace({value}::VARCHAR, '^(-?)\.', '\10.')"
    if pa.types.is_timestamp(arrow) and arrow.tz:
        return f"(make_timestamp(epoch_us({value}))::VARCHAR || '+00')"
    return f"{value}::VARCHAR"


def json(value: str, arrow: pa.DataType, is_numeric: bool = False) -> str:
    """Renders a value as `changelog cat` does, except that lists are arrays. NULL stays NULL."""
    if pa.types.is_list(arrow):
        each = f"coalesce({json('item', arrow.value_type, is_numeric)}, 'null')"
        return _bracketed(value, each, "[]")
    if pa.types.is_binary(arrow):
        return f"""('{{"base64":"' || base64({value}) || '"}}')"""
    if pa.types.is_timestamp(arrow):
        layout = "%Y-%m-%dT%H:%M:%S.%f" + ("Z" if arrow.tz else "")
        return json_string(f"strftime(make_timestamp(epoch_us({value})), '{layout}')")
    plain = text(value, arrow)
    if pa.types.is_boolean(arrow) or pa.types.is_integer(arrow) or pa.types.is_decimal(arrow):
        return plain
    if is_numeric or pa.types.is_floating(arrow):
        return f"if(regexp_full_match({plain}, {_NUMBER}), {plain}, {json_string(plain)})"
    return json_string(plain)


def _bracketed(items: str, each: str, brackets: str) -> str:
    joined = f"coalesce(array_to_string(list_transform({items}, lambda item: {each}), ','), '')"
    return f"CASE WHEN {items} IS NOT NULL THEN '{brackets[0]}' || {joined} || '{brackets[1]}' END"


def json_string(value: str) -> str:
    return f"CASE WHEN {value} IS NOT NULL THEN to_json({value})::VARCHAR END"


def cell_text(cell: str, arrow: pa.DataType) -> str:
    """Renders a replay's cell: its rescued text if it has one, or else its value."""
    return f"coalesce({cell}.r, {text(f'{cell}.v', arrow)})"


def cell_json(cell: str, arrow: pa.DataType, is_numeric: bool) -> str:
    rescued = f"""if(starts_with({cell}.r, '{{"base64":'), {cell}.r, {json_string(f"{cell}.r")})"""
    return f"coalesce({rescued}, {json(f'{cell}.v', arrow, is_numeric)})"


def harmless(value: str, *, keeps_lines: bool = False) -> str:
    """Escapes control characters as JSON does."""
    pattern = f"'[{_CONTROLS}]'" if keeps_lines else rf"'[\n{_CONTROLS}]'"
    named = r"CASE c WHEN chr(10) THEN '\n' WHEN chr(9) THEN '\t' WHEN chr(13) THEN '\r'"
    each = rf"if(regexp_matches(c, {pattern}), {named} ELSE printf('\u%04x', ord(c)) END, c)"
    escaped = f"array_to_string(list_transform(string_split({value}, ''), lambda c: {each}), '')"
    return f"if(regexp_matches({value}, {pattern}), {escaped}, {value})"
