"""Lists that cost little until they are read, for a run that gives back many windows."""

import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

T = TypeVar("T")


class Compressed(Sequence[T]):
    """A list that is kept compressed, and unpacked a batch at a time as it is read."""

    def __init__(self, items: Sequence[T], batch: int) -> None:
        self._length, self._batch = len(items), batch
        self._batches = [zlib.compress(pickle.dumps(items[at : at + batch]), 1) for at in range(0, len(items), batch)]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(map(self._unpacked, self._batches))

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return list(self)[at]
        batch, within = divmod(range(self._length)[at], self._batch)
        return self._unpacked(self._batches[batch])[within]

    @staticmethod
    def _unpacked(batch: bytes) -> list[T]:
        return list(pickle.loads(zlib.decompress(batch)))


class Deferred(Sequence[T]):
    """A list that is loaded when it is first read."""

    def __init__(self, load: Callable[[], Sequence[T]]) -> None:
        self._load = load

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, at: Any) -> Any:
        return self._items[at]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self._items),)

    @cached_property
    def _items(self) -> Sequence[T]:
        return self._load()
