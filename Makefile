.PHONY: help demo test bench lint

help:
	@echo "make demo   a tour that needs no account"
	@echo "make test   every test, the real agents included (ARGS='-x' goes to pytest)"
	@echo "make bench  the figures of docs/performance.md (ARGS='turns fleet' picks sections)"
	@echo "make lint   style, types and import rules"

demo:
	@scripts/setup
	@.venv/bin/tmuxguard demo

test:
	@scripts/test $(ARGS)

bench:
	@scripts/setup dev
	@benchmarks/install-peers
	@scripts/jailed python -m benchmarks --publish $(ARGS)

lint:
	@scripts/setup dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
