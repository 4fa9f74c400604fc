"""Keyed hashes of categories. The key is kept outside the store, so that a reader of the store cannot test a guess."""

import hashlib
import json
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

KEY_VARIABLE = "DRIFTLINE_KEY"
LONGEST_TEXT = 100
"""Longer free text is measured by its digest, which `shortened` spells as the warehouses do."""
DIGEST_LENGTH = 16


def value_hash(value: str) -> int:
    """63 bits that stand for a category. Stored baselines depend on this never changing."""
    return keyed(int.from_bytes(hashlib.blake2b(shortened(value).encode(), digest_size=8).digest()) >> 1)


def keyed(number: int) -> int:
    return int.from_bytes(hashlib.blake2b(number.to_bytes(8), digest_size=8, key=_key()).digest()) >> 1


def shortened(value: str) -> str:
    if len(value) <= LONGEST_TEXT:
        return value
    return hashlib.md5(value.encode(), usedforsecurity=False).hexdigest()[:DIGEST_LENGTH]


def key_id() -> str:
    """Stored beside hashes, to tell whether this process has the key that made them."""
    return hashlib.blake2b(b"key id", digest_size=4, key=_key()).hexdigest()


def _key() -> bytes:
    return _key_from(os.environ.get(KEY_VARIABLE), os.environ.get("XDG_CONFIG_HOME"))


@cache
def _key_from(given: str | None, folder: str | None) -> bytes:
    return hashlib.blake2b((given or _key_in_file(folder)).strip().encode(), digest_size=32).digest()


def _key_in_file(folder: str | None) -> str:
    """Made on first use. With no home to write to, the key lasts only as long as the process."""
    key = secrets.token_hex(32)
    with suppress(OSError, RuntimeError):
        file = Path(folder or Path.home() / ".config", "driftline", "key")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            # Only its owner can read a temporary file, and of two first runs only one can link it.
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
                print(key, file=draft, flush=True)
                file.hardlink_to(draft.name)
        key = file.read_text()
    return key


def digest(*settings: object) -> str:
    """Of settings or counts, to tell whether they have changed. It is not keyed, so it is never of a value."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:32]
