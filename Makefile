PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
OLDEST := .venv-oldest
EXTENDED := tests/guarantees/extended
CHECK_PYTHON := $(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed: make PYTHON=python3.11")'

IMAGE ?= hookbroker
ENGINE ?= $(firstword $(foreach engine,docker podman buildah,$(shell command -v $(engine))))
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' broker/__init__.py)

.PHONY: dist image test-image demo test test-extended test-oldest lint bench soak explore generate constraints

demo: $(INSTALLED)
	$(BIN)/broker dev hooks-examples/config-app -- sh hooks-examples/config-app/demo.sh

# The download comes first, so that it counts against no test's time limit.
# Four workers keep two cores busy while tests wait. Each takes whole files, in the order that tests/conftest.py sets.
# With a higher GOGC the control planes take more memory, and about a sixth less CPU.
test test-extended test-oldest: export GOGC ?= 400
test test-extended test-oldest:
	$(BIN)/python -c 'from broker.sandbox.binaries import binary; binary("etcd")'
	$(BIN)/python -m pytest -n 4 --dist loadfile --no-loadscope-reorder -ra $(SELECTED) $(ARGS)

test test-extended: $(INSTALLED)
test: SELECTED := --ignore=$(EXTENDED)
test-extended: SELECTED := --override-ini=testpaths=$(EXTENDED)

# The tests of both, on the oldest Kubernetes and the lowest versions of the packages that are supported.
test-oldest: $(OLDEST)/.installed
test-oldest: BIN := $(OLDEST)/bin
test-oldest: export HOOKBROKER_KUBERNETES_VERSION := 1.29

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(INSTALLED)
	$(BIN)/python -m tests.faults.soak $(ARGS)

explore: $(INSTALLED)
	$(BIN)/python -m tests.explore $(ARGS)

# The wheel, the chart and install.yaml, in dist/. The last two run $(IMAGE).
dist: $(INSTALLED)
	$(BIN)/python -m deploy.dist --repository $(IMAGE)

image:
	$(or $(ENGINE),$(error docker, podman or buildah is needed)) build --tag $(IMAGE):$(VERSION) $(ARGS) .

test-image: $(INSTALLED)
	$(BIN)/python -m pytest -s tests/deploy/image_check.py

generate: $(INSTALLED)
	$(BIN)/python -m broker.api.generate
	$(BIN)/python -m deploy.generate

# Pins what is installed, as after adding a dependency to pyproject.toml.
constraints: $(INSTALLED)
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[sandbox,tracing,test]'
	touch $@

$(OLDEST)/.installed: pyproject.toml
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv $(OLDEST)
	grep -oE '"[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(OLDEST)/lowest.txt
	$(OLDEST)/bin/python -m pip install --quiet --disable-pip-version-check --constraint $(OLDEST)/lowest.txt --editable '.[sandbox,tracing,test]'
	touch $@
