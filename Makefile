# Each target sets up .venv first, so Python 3.11 or later and make are all that is needed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
# Python compiles only the modules that are used, and keeps them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo kernels test test-all test-lowest test-postgres test-mysql test-spark test-workbook lint bench arena

demo: $(VENV)/.ucurve
	$(BIN)/ucurve compare --example diabetes --out out/demo

# Each core has a worker, so a worker's libraries get one thread unless a test asks for more.
PYTEST := LOKY_MAX_CPU_COUNT=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

kernels: $(VENV)/.ucurve
	$(BIN)/ucurve compile

test: $(VENV)/.dev kernels
	$(PYTEST)

test-all: $(VENV)/.dev kernels
	$(PYTEST) --all

# The tests, in an environment of their own, with the lowest versions that pyproject.toml allows.
test-lowest:
	mkdir -p .venv-lowest
	grep -oE '[a-z][a-z-]*(\[[a-z]+\])?>=[0-9.]+' pyproject.toml | sed -E 's/(\[.*\])?>=/==/' > .venv-lowest/pins
	PIP_CONSTRAINT=.venv-lowest/pins $(MAKE) test VENV=.venv-lowest

# These need PostgreSQL, MySQL 8 or later, Java and LibreOffice, each on the PATH.
SQL_TESTS := --all tests/export/test_sql.py tests/export/test_levels.py tests/report/test_lines.py

test-postgres: $(VENV)/.dev
	tests/export/with_postgres.sh env $(PYTEST) $(SQL_TESTS)

test-mysql: $(VENV)/.dev
	$(INSTALL) pymysql
	tests/export/with_mysql.sh env $(PYTEST) $(SQL_TESTS)

test-spark: $(VENV)/.dev
	$(INSTALL) pyspark
	UCURVE_SPARK=1 $(PYTEST) $(SQL_TESTS)

test-workbook: $(VENV)/.dev
	UCURVE_SOFFICE=soffice $(PYTEST) tests/export/test_rating.py tests/tariffs tests/report/test_lines.py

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
