PYTHON ?= python3
BIN := .venv/bin
ADAPTER := pipeline/extract/tagger/adapter

.PHONY: install demo test test-quick lint lock fuzz simulate chaos check-protocol bench bench-reading bench-console eval-search eval-answers bench-privacy bench-client bench-import eval bench-reader eval-keys eval-redaction eval-changes bench-changes train train-judge

install: .venv/installed

.venv/installed: pyproject.toml client/pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Factfold needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --requirement requirements.lock --editable . --editable client
	touch $@

demo: install
	@sh examples/demo.sh

test: install
	$(BIN)/pytest --numprocesses 2 -rs

test-quick: install
	$(BIN)/pytest --numprocesses 2 -m "not (model or browser or slow)"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

lock: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml --output-file requirements.lock

.venv-mem0/installed: evals/bench/requirements.txt | install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-mem0
	$(BIN)/uv pip install --quiet --python .venv-mem0/bin/python --compile-bytecode --requirement $<
	touch $@

bench: install .venv-mem0/installed
	$(BIN)/python -m evals.bench $(PART) $(if $(EXPORT),--export "$(EXPORT)",--chart docs/speed.svg)

chaos: install
	$(BIN)/python -m evals.chaos
	$(BIN)/python -m evals.chaos --unfenced --turns 4000 --faults 40

# Needs llama-server on the PATH. GGUF=FILE names a model of your own.
check-protocol: install
	$(BIN)/uv run --no-project --python $(BIN)/python --with gguf python -m evals.protocol $(if $(GGUF),--gguf $(GGUF))

bench-reading: install
	$(BIN)/python -m evals.replica_speed
	$(BIN)/python -m evals.search_scale
	$(BIN)/python -m evals.context_scale

eval-search: install
	$(BIN)/python -m evals.retrieval $(or $(LOCOMO),$(error give the path of locomo10.json as LOCOMO=...)) --rerank

eval-answers: install
	$(BIN)/python -m evals.answers $(or $(REALTALK),$(error give the path of REALTALK's data folder as REALTALK=...)) $(WITH)

bench-console: install
	$(BIN)/python -m evals.log_speed

bench-client: install
	$(BIN)/python -m evals.client_footprint

bench-privacy: install
	$(BIN)/python -m evals.privacy_cost

fuzz: install
	$(BIN)/pytest -k "fuzz or schemathesis" --fuzz-examples 300 --timeout 0

simulate: install
	$(BIN)/python -m tests.simulation --steps $(or $(STEPS),100000)

bench-import: install
	$(BIN)/python -m evals.import_speed

eval: install
	$(BIN)/factfold eval evals/chats/heldout.jsonl

eval-changes: install
	$(BIN)/factfold eval evals/chats/changes.jsonl

bench-changes: install
	$(BIN)/python -m evals.reconcile_cost
	$(BIN)/python -m evals.slot_cost

eval-keys: install
	$(BIN)/python -m evals.own_keys

eval-redaction: install
	$(BIN)/python -m evals.redaction $(CHATS)

bench-reader: install
	$(BIN)/python -m evals.reader_speed

# An environment of its own: nothing else needs PyTorch. See docs/how-to/develop.md for its CPU build.
.venv-train/installed: training/requirements.txt
	$(PYTHON) -m venv .venv-train
	.venv-train/bin/pip install --quiet --requirement training/requirements.txt
	touch $@

# glibc would otherwise hand each large tensor back to the kernel, and fault it in again at the next step.
train: install .venv-train/installed
	$(BIN)/python -m training.examples > .venv-train/rows.jsonl
	MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=8000000000 \
	.venv-train/bin/python -m training.train .venv-train/rows.jsonl $(ADAPTER)
	$(BIN)/python -m training.probe $(ADAPTER)
	$(BIN)/python -m training.calibrate $(ADAPTER)
	.venv-train/bin/python -m training.reference $(ADAPTER) tests/pipeline/extract/reference_scores.json

train-judge: install .venv-train/installed
	$(BIN)/python -m training.pair_examples 0 1 2 > .venv-train/pairs.jsonl
	MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=8000000000 \
	.venv-train/bin/python -m training.train .venv-train/pairs.jsonl pipeline/reconcile/adapter --epochs 1 --resume $(ADAPTER)
