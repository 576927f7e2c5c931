PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
PIP := $(BIN)/python -m pip install --quiet

# The tests start hundreds of processes, and without bytecode each compiles the whole source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-shared lint install reference constraints

demo: .venv/installed
	$(BIN)/kartoteka demo

test: .venv/installed-dev
	$(PYTEST)

# On real PostgreSQL and Vault, which the tests start. Left out: what opens no store, and the browser.
SHARED_TESTS ?= tests/agent tests/client tests/console tests/documents tests/memory tests/privacy \
	tests/production tests/service tests/core/test_jobs.py tests/core/test_storage.py \
	tests/properties/test_model.py tests/properties/test_schema.py \
	--ignore tests/console/test_jobs_in_a_browser.py
test-shared: .venv/installed-dev
	KARTOTEKA_TEST_STORES=shared $(PYTEST) $(SHARED_TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed")'
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip
	$(PIP) --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --constraint constraints.txt --editable '.[ocr,server]' --group dev --group examples
	touch $@

reference: .venv/installed
	$(BIN)/python docs/make_reference.py > docs/reference.md

# Run it after a change to the dependencies in pyproject.toml, in a .venv that holds only those.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
