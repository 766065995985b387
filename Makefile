PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs test-lowest

demo: .venv/runtime
	$(BIN)/oddlight demo -o demo-run

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

docs: .venv/dev
	$(BIN)/zensical build --clean --strict

# The tests at the oldest version of each dependency that pyproject.toml allows.
test-lowest: .venv/dev
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct -e '.[test]'
	.venv/lowest/bin/pytest -n 2 --dist loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@
