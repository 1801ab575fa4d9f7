# Needs only Python 3.11+ and make. uv is installed into .tools if it is not on the PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: demo test prove speed accuracy accuracy-check lint install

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

# Prints the tables of docs/speed.md. Run it on an idle machine.
speed: install
	$(BIN)/python benchmarks/speed $(ARGS)

# Prints the error rates of docs/verdicts.md.
accuracy: $(UV)
	$(UV) sync --locked --inexact --group benchmark --python $(PYTHON)
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/calibration.py

# A short run of the same benchmark, which fails if the default verdict has got worse.
accuracy-check: $(UV)
	$(UV) sync --locked --inexact --group benchmark --python $(PYTHON)
	$(BIN)/python benchmarks/accuracy_check.py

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
