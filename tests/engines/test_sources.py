import pytest

from tests.support.logs import make_log, numbers


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "data"])
@pytest.mark.parametrize("kind", ["csv", "duckdb", "sqlite", "postgresql"])
def test_every_source_gives_the_same_numbers(kind, task, warehouse_of):
    log = make_log(task, rows=40).sample(frac=1, random_state=0)
    log.loc[log["id"] % 11 == 0, ["x", "city"]] = None
    settings = {"segments": ["city", {"name": "big", "where": "amount > 30"}], "metrics": ["ks"]}
    expected = warehouse_of("parquet").run(log, task, **settings)
    result = warehouse_of(kind).run(log, task, **settings)
    assert numbers(result) == pytest.approx(numbers(expected), rel=1e-9)
