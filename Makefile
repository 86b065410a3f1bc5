PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint api

demo: .venv/installed
	$(BIN)/factorgraph demo
	$(BIN)/factorgraph phase-diagram

test: .venv/installed
	$(BIN)/pytest -n 2

test-slow: .venv/installed
	$(BIN)/pytest -n 2 -m slow

# mypy and import-linter can't see setuptools' mapping of the folders, so they get a tree of the installed shape.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/tree && mkdir -p build/tree && cp -R factorgraph build/tree/
	cp -R models solvers studies cli build/tree/factorgraph/
	cd build/tree && ../../$(BIN)/mypy --strict --config-file ../../pyproject.toml --cache-dir ../mypy -p factorgraph
	cd build/tree && PYTHONPATH=. ../../$(BIN)/lint-imports --no-cache --config ../../pyproject.toml

api: .venv/installed
	$(BIN)/python docs/make_api.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
