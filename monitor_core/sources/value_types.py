"""The few types by which columns are told apart, whatever warehouse or file they come from."""

from typing import Literal

import pyarrow as pa

ValueType = Literal["number", "text", "boolean", "instant", "local time", "date", "empty", "other"]


def plain_type(arrow: pa.DataType) -> ValueType:
    types = pa.types
    if types.is_dictionary(arrow):
        return plain_type(arrow.value_type)
    if types.is_timestamp(arrow):
        return "instant" if arrow.tz else "local time"
    if types.is_integer(arrow) or types.is_floating(arrow) or types.is_decimal(arrow):
        return "number"
    if types.is_string(arrow) or types.is_large_string(arrow) or types.is_string_view(arrow):
        return "text"
    if types.is_boolean(arrow):
        return "boolean"
    return "date" if types.is_date(arrow) else "empty" if types.is_null(arrow) else "other"
