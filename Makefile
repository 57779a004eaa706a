PYTHON ?= python3
BIN := .venv/bin
DEMO_MODEL := examples/shapes/shapes.tflite
DEMO_INPUTS := --inputs examples/shapes/pictures --normalize 0..1
# Debian packages that only the tests need.
TEST_PACKAGES := chromium gcc libc6-dev git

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
	@missed=0; for script in loop.py scale.py bench.py interpreter.py kernels.py "savedmodel.py .venv/keras-models"; do \
		$(BIN)/python benchmarks/$$script || missed=1; \
	done; exit $$missed

test-tools: .venv/installed-dev tensorflow ray
	.ci/debian-packages $(TEST_PACKAGES)
	.ci/sshd .venv/sshd || echo "The tests of ssh boards will be skipped."
	.ci/newest-python .venv/python3.14 || echo "The tests on Python 3.14 will be skipped."
	.ci/actionlint .venv/actionlint || echo "The check of the workflows will be skipped."
	$(BIN)/edge emulator setup || echo "The tests that need a virtual phone will be skipped."

$(BIN)/python:
	@$(PYTHON) -c "import ensurepip" 2>/dev/null || .ci/debian-packages python3-venv ca-certificates
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed

# In a folder of its own, so that the other tests run as on a plain install.
ray: .venv/ray/installed

.venv/ray/installed: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --upgrade --target $(@D) "ray==2.61.0"
	@touch $@

tensorflow: .venv/tensorflow/installed

.venv/tensorflow/installed: .ci/install-tensorflow | $(BIN)/python
	.ci/install-tensorflow $(BIN)/python $(@D)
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
