.PHONY: help demo test bench soak lint

help:
	@echo "make demo   a tour that needs no account"
	@echo "make test   every test, the real agents included (ARGS='-x' goes to pytest)"
	@echo "make bench  the figures of docs/performance.md (ARGS='turns fleet' picks sections)"
	@echo "make soak   seeded turns on the real agents, with faults (TURNS=1000 SEED=1)"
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

soak:
	@scripts/jailed python -m tests.soak --turns $(or $(TURNS),1000) --seed $(or $(SEED),1) $(ARGS)

lint:
	@scripts/setup dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
