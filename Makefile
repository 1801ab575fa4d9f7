# Needs only Python 3.11+ and make. uv is installed into .tools if it is not on the PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: demo test prove fixtures speed accuracy lint install

demo: $(UV)
	$(UV) sync --locked --inexact --no-dev --extra demo --python $(PYTHON)
	$(BIN)/driftgauge demo $(ARGS)

# Spark and Dask are large, so only the tests install them.
test: $(UV)
	$(UV) sync --locked --all-extras --python $(PYTHON)
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

# The long version of tests/proof. It prints the figures of docs/guarantees.md.
prove: install
	$(BIN)/pytest tests/proof --long -n 5 -rP --show-capture=stdout $(ARGS)

# Only before the first release: afterwards these files stand for what users have stored.
fixtures: install
	PYTHONPATH=tests $(BIN)/python -m support.stored_formats

# Prints the tables of docs/speed.md and docs/verdicts.md. Run them on an idle machine.
speed: install
	$(BIN)/python benchmarks/speed $(ARGS)

accuracy: $(UV)
	$(UV) sync --locked --inexact --group benchmark --python $(PYTHON)
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/calibration.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && export DRIFTGAUGE_DATABASE_URL="sqlite:///$$folder/lint.db" \
		&& $(BIN)/alembic upgrade head && $(BIN)/alembic check

install: $(UV)
	$(UV) sync --locked --inexact --extra demo --python $(PYTHON)

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check "uv>=0.14,<0.15"
