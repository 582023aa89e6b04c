PYTHON ?= python3
BIN := .venv/bin
PACKAGES := configs reader udfs jobs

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

# The editable install links file by file, so it is redone when the list of files changes.
install: .venv/requirements
	@listing="$$(pwd; cat pyproject.toml; ls $(PACKAGES) | grep -v __pycache__)"; \
	if [ ! -d build ] || [ "$$listing" != "$$(cat .venv/linked 2>/dev/null)" ]; then \
		$(BIN)/pip install -q --no-deps --no-build-isolation -e . --config-settings editable_mode=strict \
		&& printf '%s\n' "$$listing" > .venv/linked; \
	fi

.venv/requirements: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

.PHONY: peers
peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -r benchmarks/requirements-peers.txt
	.venv-peers/bin/pip uninstall -qy openvino-telemetry
