"""Gathers all that a monitor has stored or can show, to search it for planted values."""

import hashlib
import json
import re
import zlib
from contextlib import contextmanager

from fastapi.testclient import TestClient

import monitor_core
from monitor_core.dashboard.access import LoopbackGate
from monitor_core.dashboard.app import create_app
from monitor_core.store import sketch_packing
from monitor_core.store.database import Store
from tests.support.commands import command, contents


def stored(store_url=None):
    cells = (cell for rows in contents(store_url).values() for row in rows for cell in row)
    return "\n".join(_unpacked(cell) if isinstance(cell, bytes) else str(cell) for cell in cells)


def _unpacked(cell):
    """JSON, or the arrays of a sketch, whose words may be hashes, floats, or the steps between floats."""
    if cell.startswith(b"x"):
        return zlib.decompress(cell).decode()
    arrays = sketch_packing._decompressed(cell)[0] if cell else []
    return str([(one.tolist(), one.view(float).tolist(), one.cumsum().view(float).tolist()) for one in arrays])


@contextmanager
def _client():
    with Store() as store, TestClient(create_app(lambda: store, LoopbackGate()), base_url="http://127.0.0.1") as client:
        yield client


def api(path):
    with _client() as client:
        return client.get(f"/api/monitors{path}").raise_for_status().json()


def shown(file, name="test"):
    """The API, a report, the alerts command and `history`."""
    report = file.with_suffix(".html")
    assert command("report", file, "--output", report).status == 0
    texts = [report.read_text(), monitor_core.history(name).to_csv(), command("alerts", "log", "--json").out]
    incidents = command("alerts", "--all", "--json")
    texts += [incidents.out, *(command("alerts", "show", one["id"], "--json").out for one in incidents.json[:10])]
    with _client() as client:

        def get(path, **parameters):
            response = client.get(f"/api/monitors{path}", params=parameters)
            assert response.status_code == 200, response.text
            texts.append(response.text)
            return response

        get("")
        monitor, own = get(f"/{name}").json(), f"/{name}"
        for path in ("quality", "drift", "series", "estimates", "deliveries", "measurements.csv"):
            get(f"{own}/{path}")
        for one in get(f"{own}/incidents", closed="true").json()["incidents"][:20]:
            get(f"{own}/incidents/{one['id']}")
        for column in monitor_core.history(name)["column"].dropna().unique():
            get(f"{own}/series", column=column)
        for window in get(f"{own}/windows").json()["windows"]:
            for path in ("", "/measurements", "/models", "/columns"):
                get(f"{own}/runs/{window['run']}{path}")
            for segment in monitor["segments"][:2]:
                get(f"{own}/runs/{window['run']}/columns", segment=json.dumps(segment))
    return "\n".join(texts)


def found_in(text, values):
    """Those of the values that the text holds, written out or as a hash that needs no key."""
    words = set(re.findall(r"\w+", text))

    def hashes(value):
        short = int.from_bytes(hashlib.blake2b(value.encode(), digest_size=8).digest()) >> 1
        digests = [hashlib.new(kind, value.encode()).hexdigest() for kind in ("md5", "sha1", "sha256")]
        return {str(short), f"{short >> 23:010x}", *digests, *(digest[:16] for digest in digests)}

    def is_written(value):
        if value.isdigit():
            return value in words or f"{int(value):,}" in text
        return re.findall(r"\w+", value)[-1] in words and value in text

    return sorted(value for value in set(map(str, values)) if is_written(value) or hashes(value) & words)
