PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
DEV := .venv/.dev

.PHONY: demo run test lint faults chaos rehearse real bench

demo: $(RUNTIME)
	$(BIN)/python manage.py demo $(ARGS)

run: $(RUNTIME)
	$(BIN)/python manage.py serve $(ARGS)

test: $(DEV)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not faults and not chaos and not deploy" $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	$(BIN)/mypy

faults: $(DEV)
	$(BIN)/pytest tests/faults -m faults $(ARGS)

chaos: $(DEV)
	$(BIN)/pytest tests/faults -s $(ARGS)

rehearse: $(DEV)
	$(BIN)/pytest tests/deploy $(ARGS)

real: $(DEV)
	tests/real/with-whisper tests/real/with-ollama granite $(BIN)/pytest tests/real $(ARGS)

bench: $(DEV)
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("navi needs Python 3.11 or later. Name one with PYTHON=...")'
	$(PYTHON) -m venv .venv

$(RUNTIME): requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet -r requirements.txt
	@touch $@

$(DEV): requirements-dev.txt $(RUNTIME)
	$(BIN)/pip install --quiet -r requirements-dev.txt
	@touch $@
