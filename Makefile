PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo airflow test test-engines lint bench bench-scale lock

.venv/installed: requirements.lock pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@

demo: .venv/installed
	$(BIN)/driftline demo

airflow: .venv/installed
	$(BIN)/driftline demo --airflow

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

# Spark and Trino are large and slow to start, so their tests run apart. Needs Java 17 and micromamba.
test-engines: .engines/spark .engines/trino
	$(BIN)/pytest -m engines tests/engines

bench-scale: .engines/spark
	$(BIN)/python -m benchmarks.scale

.engines/spark: | .venv/installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[spark]'
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $@ --no-deps pyspark==4.3.0

.engines/trino: | .venv/installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[trino]'
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge trino-server

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m benchmarks.speed

lock:
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --extra all --group dev \
		--no-header --no-annotate --output-file requirements.lock
