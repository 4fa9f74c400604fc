"""Times Airflow's parsing of 200 monitor files, beyond its own start-up: python -m benchmarks.parsing"""

import tempfile
import time
from pathlib import Path

from driftline_airflow.sandbox import Sandbox

MONITORS = 200
EXAMPLE = Path(__file__).parents[1] / "dags/monitors/late-flights.yaml"


def parse() -> tuple[float, float]:
    """Seconds to import Driftline and build the DAGs, and then for Airflow to serialise them."""
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    start = time.perf_counter()
    dags = DagBag().dags.values()
    built = time.perf_counter()
    assert [dag.tags for dag in dags] == [{"driftline"}] * MONITORS
    for dag in dags:
        DagSerialization.to_dict(dag)
    return built - start, time.perf_counter() - built


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "monitors")
        folder.mkdir()
        for number in range(MONITORS):
            (folder / f"m{number}.yaml").write_text(EXAMPLE.read_text().replace("late-flights", f"m{number}"))
        sandbox = Sandbox(Path(name, "airflow"), folder)
        for _ in range(3):
            with sandbox.worker() as worker:
                parsing, serialising = worker.submit(parse).result()
            print(f"{MONITORS} monitors: parsed in {parsing:.2f} s, serialised by Airflow in {serialising:.2f} s")


if __name__ == "__main__":
    main()
