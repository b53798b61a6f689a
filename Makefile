PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-fast bench soak ppo

run: .venv/has-ecosystem
	$(BIN)/motehelm run $(ARGS)

test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

test-fast: .venv/has-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not ray and not browser" $(ARGS)

bench: .venv/has-peers
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/has-ecosystem
	$(BIN)/python -m benchmarks.soak $(ARGS)

ppo: .venv/has-trainers
	$(BIN)/python examples/ppo/room.py $(ARGS)
	$(BIN)/python examples/ppo/routing.py $(ARGS)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
