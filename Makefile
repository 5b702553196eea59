# Each target sets up .venv first, so Python 3.11 or later and make are all that is needed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
# Python compiles only the modules that are used, and keeps them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo kernels test test-all test-postgres test-workbook lint bench arena

demo: $(VENV)/.ucurve
	$(BIN)/ucurve compare --example diabetes --out out/demo

# Each core has a worker, so a worker's libraries get one thread unless a test asks for more.
PYTEST := LOKY_MAX_CPU_COUNT=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# A comparison compiles most kernels into Numba's cache, sharing them among the cores.
kernels: $(VENV)/.ucurve
	$(BIN)/ucurve compare --example diabetes --cv 2 >/dev/null 2>&1

test: $(VENV)/.dev kernels
	$(PYTEST)

test-all: $(VENV)/.dev kernels
	$(PYTEST) --all

# These two need Debian's postgresql and libreoffice-calc, or the same programs on the PATH.
test-postgres: $(VENV)/.dev
	tests/export/with_postgres.sh env $(PYTEST) --all tests/export/test_sql.py tests/report/test_lines.py

test-workbook: $(VENV)/.dev
	UCURVE_SOFFICE=soffice $(PYTEST) tests/export/test_rating.py tests/report/test_lines.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

arena: $(VENV)/.peers
	$(BIN)/python -m benchmarks.arena $(ARGS)

$(VENV)/.ucurve: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

# The tests read ISLP's CSV files only. Its dependencies include PyTorch.
$(VENV)/.dev: $(VENV)/.ucurve
	$(INSTALL) --editable ".[dev]"
	$(INSTALL) --no-deps ISLP==0.6.0
	touch $@

$(VENV)/.peers: $(VENV)/.dev
	$(INSTALL) --editable ".[peers]"
	touch $@
