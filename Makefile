.PHONY: help demo test lint

help:
	@echo "make demo   a tour that needs no account"
	@echo "make test   every test, the real agents included (ARGS='-x' goes to pytest)"
	@echo "make lint   style, types and import rules"

demo:
	@scripts/setup
	@.venv/bin/tmuxguard demo

test:
	@scripts/test $(ARGS)

lint:
	@scripts/setup dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
