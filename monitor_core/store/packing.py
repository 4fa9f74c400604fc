"""Summaries as compressed JSON. Their field names are thus part of the store's format."""

import zlib
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config={"ser_json_inf_nan": "constants"})


def pack(kind: type[T], items: list[T]) -> bytes:
    return zlib.compress(_adapter(list[kind]).dump_json(items, exclude_defaults=True), 1)  # type: ignore[valid-type]


def unpack(kind: type[T], content: bytes) -> list[T]:
    items: list[T] = _adapter(list[kind]).validate_json(zlib.decompress(content))  # type: ignore[valid-type]
    return items
