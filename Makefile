PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint installs reference

demo: .venv/installed
	$(BIN)/stgnn demo

test: .venv/installed
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

quick: .venv/installed
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy dashboards
	$(BIN)/lint-imports

installs: .venv/installed
	$(BIN)/pytest -q .ci/test_installs.py

reference: .venv/installed
	$(BIN)/python -m tests.docs.reference

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
