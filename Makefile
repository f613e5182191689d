PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A shared environment may have been installed from another checkout, so the stamps name this one.
CHECKOUT := $(firstword $(shell pwd | cksum))
INSTALLED := $(VENV)/installed-$(CHECKOUT)
DEV_INSTALLED := $(VENV)/installed-dev-$(CHECKOUT)

.PHONY: demo docs quick test lint dev

demo: $(INSTALLED)
	$(BIN)/judgekit demo --simulated
	$(BIN)/judgekit demo

docs: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --group docs
	$(BIN)/python -m docs.reference
	$(BIN)/mkdocs build

quick: dev
	.ci/offline $(BIN)/pytest -n auto --maxprocesses 4 @tests/quick.txt

test: dev
	$(BIN)/python -m tests.downloads
	.ci/offline $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dev: $(DEV_INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "judgekit needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable .
	rm -f $(VENV)/installed-*
	touch $@

# The group comes first, because it pins the torch that the extras would otherwise choose.
$(DEV_INSTALLED): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --group dev
	$(BIN)/python -m pip install --quiet --editable '.[all]'
	touch $@
