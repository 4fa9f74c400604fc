"""Summaries as compressed JSON. Their field names are thus part of the store's format."""

import zlib
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config={"ser_json_inf_nan": "constants"})


def _of_list(kind: Any) -> TypeAdapter[Any]:
    return _adapter(list[kind])


def pack(kind: type[T], items: list[T]) -> bytes:
    return zlib.compress(_of_list(kind).dump_json(items, exclude_defaults=True), 1)


def unpack(kind: type[T], content: bytes) -> list[T]:
    items: list[T] = _of_list(kind).validate_json(zlib.decompress(content))
    return items


def to_json(kind: type[T], item: T) -> Any:
    return _of_list(kind).dump_python([item], mode="json", exclude_defaults=True)[0]


def from_json(kind: type[T], content: Any) -> T:
    item: T = _of_list(kind).validate_python([content])[0]
    return item
