PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: install run test test-slow test-server lint

install: .venv/.installed

run: install
	$(BIN)/twincore serve

test: .venv/.installed-dev
	$(PYTEST) -m 'not slow'

test-slow: .venv/.installed-dev
	$(PYTEST) -m slow

# The service's tests that the other two targets run only in embedded mode.
test-server: .venv/.installed-dev
	TWINCORE_TEST_MODE=server $(PYTEST) -m follows_mode tests/platform

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Twincore needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --disable-pip-version-check -e .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --disable-pip-version-check -e '.[dev]'
	@touch $@ .venv/.installed
