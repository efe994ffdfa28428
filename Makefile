PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 3 --dist worksteal # a third of the time goes to waiting
INSTALL := install --quiet --no-compile

# The tests start a thousand processes, which must not each compile Python or start a pool of threads.
unexport PYTHONDONTWRITEBYTECODE
export OPENBLAS_NUM_THREADS := 1

CLIENTS := $(patsubst tools/clients/%.txt,.clients/%/installed,$(wildcard tools/clients/*.txt))

.PHONY: demo quick test test-lowest lint clients

demo: .venv/installed
	$(BIN)/rtsim demo $(ARGS)

quick: .venv/installed-dev
	$(PYTEST) @tests/quick.txt $(ARGS)

test: .venv/installed-dev
	$(PYTEST) $(ARGS)

# Tests that reach each dependency, with the lowest version of it that pyproject.toml admits.
# That Numba has to compile the kernels again, so it does so with bounds checks, for the test that needs them.
test-lowest: .lowest/installed
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=0 .lowest/bin/pytest tests/kernels/test_bounds.py \
		tests/project/test_dependencies.py tests/released tests/recording/test_format.py \
		tests/importers/test_meshes.py tests/importers/test_packages.py tests/workflows/test_cluster.py \
		tests/hardware/test_unitree_messages.py tests/protocol/test_wire_decoding.py $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

# Vendors' own client libraries, for the tests of `--as`. Each has an environment of its own.
clients: $(CLIENTS)

.clients/%/installed: tools/clients/%.txt | $(BIN)/pip
	$(PYTHON) -m venv --clear --without-pip $(@D)
	$(BIN)/pip --python $(@D)/bin/python $(INSTALL) --no-deps -r $<
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[view]'
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip $(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

.lowest/libraries: pyproject.toml
	$(PYTHON) -m venv --clear .lowest
	.lowest/bin/python tools/lowest_versions.py > .lowest/versions.txt
	.lowest/bin/pip $(INSTALL) -r .lowest/versions.txt hypothesis msgpack pytest pytest-timeout
	touch $@

.lowest/installed: .lowest/libraries
	.lowest/bin/pip $(INSTALL) --no-deps --editable .
	touch $@
