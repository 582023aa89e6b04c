PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install

demo: install
	$(BIN)/spanmill answer data/sample.parquet out/demo
	@$(BIN)/python -c "import pandas; print(pandas.read_parquet('out/demo/answers').sort_values('id').to_string(columns=['question', 'qa_status', 'qa_answer', 'qa_score', 'qa_latency_ms'], index=False, float_format='{:.2f}'.format))"

test: lint
	$(BIN)/pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install: .venv/installed

# mypy does not follow an editable install's import hook, so it gets links under the installed name.
.venv/installed: .venv/requirements pyproject.toml
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	mkdir -p .venv/mypy/spanmill && ln -sf $(addprefix ../../../,configs reader udfs jobs) .venv/mypy/spanmill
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
