PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := pipeline trainer client daemon

.PHONY: demo test lint

demo: $(VENV)/.train
	$(BIN)/textond demo $(DEMO_FLAGS)

# The tests start some 200 Python processes, each of which would compile our source again without its bytecode.
# A third worker fills the time that tests spend waiting for them. tests/conftest.py sets the order of the files.
test: $(VENV)/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(TEST_FLAGS)

# mypy cannot follow setuptools' package-dir, so it reads the packages through links.
lint: $(VENV)/.dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/types/textond
	for package in $(PACKAGES); do ln -sfn ../../../$$package build/types/textond/$$package; done
	$(BIN)/mypy -p textond
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

node_modules: package.json
	npm install --silent --no-package-lock
	touch $@

$(VENV)/.train $(VENV)/.dev: $(VENV)/.%: pyproject.toml setup.py
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
