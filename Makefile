BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet
LITERT := $(shell grep -o 'ai-edge-litert==[0-9.]*' pyproject.toml)
DEMO_MODEL := examples/shapes/shapes.tflite
DEMO_INPUTS := --inputs examples/shapes/pictures --normalize 0..1
# Debian packages that only the tests need.
TEST_PACKAGES := chromium g++ gcc libc6-dev git
TENSORFLOW := $(if $(filter x86_64,$(shell uname -m)),tensorflow-cpu,tensorflow)

.PHONY: demo test benchmark test-tools tensorflow ray lint typecheck

demo: .venv/installed
	@if $(BIN)/edge emulator setup; then \
		$(BIN)/edge emulator run -- $(BIN)/edge deploy $(DEMO_MODEL) $(DEMO_INPUTS) --device all; \
	else \
		echo "No virtual phone can run here, so the demo uses this computer: --device local."; \
		$(BIN)/edge deploy $(DEMO_MODEL) $(DEMO_INPUTS) --device local; \
	fi

test: test-tools lint typecheck
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

# Every figure in docs/performance.md. It needs EDGE_CORPUS and a quiet machine, and fails if a target is missed.
benchmark: test-tools
	@missed=0; for script in loop.py scale.py bench.py kernels.py "savedmodel.py .venv/keras-models"; do \
		$(BIN)/python benchmarks/$$script || missed=1; \
	done; \
	$(BIN)/edge emulator run -- $(BIN)/python benchmarks/interpreter.py --device emulator-5554 || missed=1; exit $$missed

test-tools: .venv/installed-dev .venv/board/installed tensorflow ray
	.ci/sshd .venv/sshd || echo "The tests of ssh boards will be skipped."
	.ci/actionlint .venv/actionlint || echo "The check of the workflows will be skipped."
	$(BIN)/edge emulator setup || echo "The tests that need a virtual phone will be skipped."

$(BIN)/python:
	.ci/environment $$(cat .python-version) .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	.ci/debian-packages $(TEST_PACKAGES)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed

ray: .venv/ray/installed

tensorflow: .venv/tensorflow/installed .venv/tensorflow-latest/installed

# These two are in folders of their own, so that the other tests run as on a plain install.
.venv/ray/installed: | .venv/installed-dev
	$(INSTALL) --python $(BIN)/python --target $(@D) ray
	@touch $@

.venv/tensorflow-latest/installed: | .venv/installed-dev
	$(INSTALL) --python $(BIN)/python --target $(@D) $(TENSORFLOW) "numpy<2.6"
	@touch $@

# 2.18 is the last release whose interpreter runs Flex operators. Its Keras 2 fails on Pythons after 3.11.
# Keras 2 asks for the package `tensorflow`, which tensorflow-cpu stands in for. LiteRT supplies the schema.
.venv/tensorflow/installed: | .venv/installed-dev
	.ci/environment 3.11 $(@D)
	$(INSTALL) --python $(@D)/bin/python $(TENSORFLOW)==2.18.1
	$(INSTALL) --python $(@D)/bin/python --no-deps tf-keras==2.18.0 $(LITERT)
	@touch $@

# The oldest Python that the agent runs on. Linux boards bring their own, and Debian 12's is this one.
.venv/board/installed: | .venv/installed-dev
	.ci/environment 3.11 $(@D)
	$(INSTALL) --python $(@D)/bin/python $(LITERT)
	@touch $@

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy names a module after its folder, so it reads a copy of the source that is laid out as the wheel is.
typecheck:
	@tree=$$(mktemp -d); trap 'rm -rf "$$tree"' EXIT; \
	cp -R edgeagent "$$tree/edgeagent"; cp -R emulator "$$tree/edgeemulator"; \
	cp -R host "$$tree/edgehost"; cp -R device_payload "$$tree/edgehost/payload"; \
	cd "$$tree" && "$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" \
		--cache-dir "$(CURDIR)/.mypy_cache" edgeagent edgehost edgeemulator
