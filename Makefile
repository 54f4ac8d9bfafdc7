# Each target does its own set-up. PYTHON must be 3.12 to 3.14.
PYTHON ?= $(shell command -v python$(file <.python-version) || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraint requirements/constraints.txt

.PHONY: demo test setup lint test-python

demo: setup  ## The robot scans a potted plant, into out/demo
	$(BIN)/nbv scan plant --rig turtlebot --out out/demo --overwrite

# The ROS tests run alone, since their robots keep real time.
test: .venv/.installed-dev  ## Everything that CI runs
	$(MAKE) --jobs 3 --output-sync --no-print-directory lint test-python ros
	$(MAKE) --no-print-directory --assume-old ros test-ros

setup: .venv/.installed

.venv/.installed: pyproject.toml requirements/constraints.txt
	PYTHON=$(PYTHON) tools/install_system.sh run
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/constraints.txt uv
	$(INSTALL) --editable '.[train,bags]'
	touch $@

.venv/.installed-dev: .venv/.installed
	tools/install_system.sh test
	$(INSTALL) --editable '.[dev]'
	touch $@

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-python: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

include ros.mk
