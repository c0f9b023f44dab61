# Every target installs what it needs into .venv, at the versions of uv.lock.
# `make study TORCH=cpu` installs PyTorch's small CPU build, and later targets keep it.
TORCH ?= $(shell cat .venv/torch-backend 2>/dev/null)
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: install study notebook test lint benchmark lock

install: .venv/installed

study: .venv/installed
	.venv/bin/gpdml study quark --trials 200

notebook: .venv/installed-notebook
	.venv/bin/jupyter lab examples/own_network.ipynb

test: .venv/installed-dev
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy

benchmark: .venv/installed-dev
	.venv/bin/python -m benchmarks.features

# After a change of code, cards or data, this renews dvc.lock and results/metrics/, for you to commit.
lock: .venv/installed
	PATH="$(CURDIR)/.venv/bin:$$PATH" dvc repro

# Outside the clone, pyenv does not read .python-version, which may name a Python that only uv can install.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --disable-pip-version-check uv

.venv/installed: GROUPS = --no-dev
.venv/installed-notebook: GROUPS = --no-dev --group notebook
.venv/installed .venv/installed-dev .venv/installed-notebook: pyproject.toml uv.lock | $(UV)
	@echo "Installing into .venv. The first installation takes a few minutes."
ifeq ($(TORCH),)
	$(UV) sync --quiet --locked --inexact $(GROUPS)
else
	$(UV) venv --quiet --allow-existing
	$(UV) export --quiet --locked --no-hashes --prune torch $(GROUPS) --output-file .venv/requirements.txt
	$(UV) export --quiet --locked --no-hashes --output-file .venv/all-requirements.txt
	grep '^torch==' .venv/all-requirements.txt >> .venv/requirements.txt
	$(UV) pip install --quiet --python .venv --compile-bytecode --torch-backend $(TORCH) -r .venv/requirements.txt
	echo $(TORCH) > .venv/torch-backend
endif
	touch $@ .venv/installed
