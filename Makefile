PYTHON ?= python3
BIN := .venv/bin

.PHONY: lint typecheck

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy names a module after its folder, so it reads the packages through links that bear their import names.
typecheck:
	@mkdir -p build/packages
	@ln -sfn ../../edgeagent build/packages/edgeagent
	@ln -sfn ../../host build/packages/edgehost
	@ln -sfn ../../emulator build/packages/edgeemulator
	MYPYPATH=build/packages $(BIN)/mypy -p edgeagent -p edgehost -p edgeemulator
	$(BIN)/mypy device_payload
