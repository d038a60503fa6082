# Every target sets up what it needs, inside .venv. Only a missing Redis server is installed outside it.

PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin

.PHONY: chat dev incident test test-slow chaos bench lint setup constraints reference

chat: setup
	@$(BIN)/moonbus chat

dev: setup
	@$(BIN)/moonbus dev

incident: setup
	@$(BIN)/moonbus demo

test: setup
	$(BIN)/pytest -q -n 4

test-slow: setup
	$(BIN)/pytest -q -n 4 -m slow --timeout 900

# make chaos CHAOS="--events 10000 --kills 100 --seed 1"
chaos: setup
	$(BIN)/python -m tests.chaos $(CHAOS)

# make bench BENCH="throughput replies"
bench: setup
	$(BIN)/python -u -m bench $(BENCH)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	luacheck -q .

reference: setup
	$(BIN)/python -m worker.checking.reference > docs/lua-api.md

setup: .venv/installed
	@sh .ci/install-redis >&2

# Progress goes to stderr, so that `echo hello | make chat` prints only the answer.
.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "moonbus needs Python 3.11 or newer: make PYTHON=python3.11")'
	@echo "Installing into .venv; this takes a minute or two, once." >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv >&2
	@$(BIN)/pip install -q -c constraints.txt -e '.[charts,local,otel,dev]' >&2
	@touch $@

# Pins the newest versions that fit pyproject.toml, for every platform and Python. Needs uv.
constraints:
	uv pip compile -q --universal --python-version 3.11 --all-extras --no-header --no-annotate -o constraints.txt pyproject.toml
