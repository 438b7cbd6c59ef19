PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint docs bench bench-peers bench-study bench-scaling

install: .venv/installed

# uv comes from pip into the same environment, so that Python and make are all that is needed.
.venv/installed: pyproject.toml uv.lock
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || ($(BIN)/python -m ensurepip > /dev/null && $(BIN)/python -m pip install --quiet uv)
	$(BIN)/uv sync --quiet --frozen --inexact --all-extras --compile-bytecode --python $(BIN)/python
	$(BIN)/python -m compileall -q skin_epi_assets
	touch $@

demo: install
	$(BIN)/skin-epi demo

# One process more than two cores need, as the daemon's tests mostly wait.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadscope -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python scripts/generate_docs.py

# Needs Linux, SKIN_EPI_TEST_DATA, and R with limma, glmnet, vegan and BiasedUrn.
bench: bench-peers bench-study bench-scaling

# mepylome needs Python 3.12, in an environment apart.
WITH_MEPYLOME := $(BIN)/uv run --quiet --isolated --frozen --compile-bytecode --python 3.12 --group bench

bench-peers: install
	$(WITH_MEPYLOME) benchmarks/chips.py
	$(WITH_MEPYLOME) benchmarks/chips_run.py
	$(BIN)/python benchmarks/ewas.py
	$(BIN)/python benchmarks/predictors_speed.py
	$(BIN)/python benchmarks/enrichment.py --null-lists 0
	$(BIN)/python benchmarks/ordination.py
	$(BIN)/python benchmarks/age_windows.py
	$(BIN)/python benchmarks/series_matrix.py

bench-study: install
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT \
	&& $(BIN)/python benchmarks/whole_study.py "$$scratch/paper" \
	&& $(BIN)/skin-epi demo "$$scratch/demo" > /dev/null \
	&& $(BIN)/python benchmarks/commands.py "$$scratch/demo" "$$scratch/paper"

bench-scaling: install
	$(BIN)/python benchmarks/scaling.py
