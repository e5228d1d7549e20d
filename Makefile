# Both targets set everything up. A machine without uv gets its own copy in .tools/.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: run test lint test-install

run: | $(UV)
	$(UV) run --locked --no-dev pnacq sweep

test: | $(UV)
	$(UV) run --locked pytest -n 2

lint: | $(UV)
	$(UV) run --locked ruff check .
	$(UV) run --locked ruff format --check .
	$(UV) run --locked mypy
	$(UV) run --locked lint-imports

test-install: | $(UV)
	$(UV) sync --locked --quiet
	.ci/installed $(UV)

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv
