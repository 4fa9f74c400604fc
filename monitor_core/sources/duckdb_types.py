"""DuckDB's types as plain ones."""

from monitor_core.sources.base import ColumnType
from monitor_core.sources.value_types import ValueType

_TYPES: dict[str, ColumnType] = {
    name: ColumnType(values, cast)
    for values, cast, names in list[tuple[ValueType, str | None, str]](
        [
            ("number", None, "TINYINT,SMALLINT,INTEGER,BIGINT,UTINYINT,USMALLINT,UINTEGER,UBIGINT,FLOAT,DOUBLE"),
            ("number", "DOUBLE", "DECIMAL,HUGEINT,UHUGEINT,BIGNUM"),
            ("text", None, "VARCHAR"),
            ("text", "VARCHAR", "UUID,ENUM"),
            ("boolean", None, "BOOLEAN"),
            ("instant", None, "TIMESTAMP WITH TIME ZONE,TIMESTAMPTZ_NS"),
            ("local time", None, "TIMESTAMP,TIMESTAMP_S,TIMESTAMP_MS,TIMESTAMP_NS"),
            ("date", None, "DATE"),
            ("empty", None, '"NULL",NULL'),
        ]
    )
    for name in names.split(",")
}


def column_type(written: str) -> ColumnType:
    return _TYPES.get("" if written.endswith("]") else written.split("(")[0], ColumnType("other"))
