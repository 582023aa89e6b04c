PYTHON ?= python3
BIN := .venv/bin

SERVICES := $(CURDIR)/.venv-services

.PHONY: demo test test-services lint install

demo: install
	$(BIN)/spanmill answer data/sample.parquet out/demo
	@$(BIN)/python -c "import pandas; print(pandas.read_parquet('out/demo/answers').sort_values('id').to_string(columns=['question', 'qa_status', 'qa_answer', 'qa_score', 'qa_latency_ms'], index=False, float_format='{:.2f}'.format))"

test: lint
	$(BIN)/pytest -q -m "not slow"

# Each suite needs a JVM with its own jars. Iceberg has none for our Spark yet, so that suite has its own.
test-services: install $(SERVICES)/ready tests/page_tools/node_modules
	cd tests/page_tools && npm run -s lint
	$(BIN)/pytest -q -m slow
	$(BIN)/pytest -q tests/services/test_s3.py
	PYTHONPATH=$(SERVICES)/spark SPARK_HOME=$(SERVICES)/spark/pyspark $(BIN)/pytest -q tests/services/test_catalogs.py

$(SERVICES)/ready: tests/services/install.sh
	PYTHON=$(PYTHON) bash $< $(SERVICES)
	touch $@

tests/page_tools/node_modules: tests/page_tools/package-lock.json
	cd tests/page_tools && npm ci --no-audit --no-fund
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install: .venv/installed

# mypy does not follow an editable install's import hook, so it gets links under the installed name.
.venv/installed: .venv/requirements pyproject.toml
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	mkdir -p .venv/mypy/spanmill && ln -sf $(addprefix ../../../,configs reader udfs jobs service) .venv/mypy/spanmill
	touch $@

.venv/requirements: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

.PHONY: peers
peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -r benchmarks/requirements-peers.txt
	.venv-peers/bin/pip uninstall -qy openvino-telemetry
