PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
OLD_TRANSFORMERS := .venv/transformers-4.57
# `make test DATA=folder`, `make bench DATA=folder`: real documents in corpus/, and benchmarks/.
DATA ?= $(HUB_RELEASE_TEST_DATA)
export HUB_RELEASE_TEST_DATA := $(DATA)
BENCH_DATA := $(if $(DATA),--data $(DATA))

# What `evaluate`, `predict` and `serve` use must call nothing that Windows lacks.
ON_WINDOWS := $(addprefix hub_release/,cli space analysis predict evaluation classify encoder artifacts tasks readers core)

.PHONY: install demo docs test test-all test-slow test-gpu test-slurm lint bench bench-suite bench-engine bench-study bench-curation bench-predict bench-leaderboard bench-significance

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/hub-release run demo

docs: .venv/.installed
	$(BIN)/python docs/make_reference.py
	$(BIN)/python tests/families/catalog.py

# The tests' models are too small to gain from threads, so each core takes whole files instead.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test: .venv/.installed-dev
	$(PYTEST) -m 'not long and not slow'

test-all: test $(OLD_TRANSFORMERS)
	HUB_RELEASE_TEST_OLD_TRANSFORMERS=$(CURDIR)/$(OLD_TRANSFORMERS) $(PYTEST) -m 'long and not slow'

test-slow: .venv/.installed-dev
	$(BIN)/pytest -m slow

# On one GPU, since the stock Trainer would take them all.
test-gpu: .venv/.installed-dev
	$(BIN)/pytest tests/gpu
	gpus=$${CUDA_VISIBLE_DEVICES-0}; CUDA_VISIBLE_DEVICES=$${gpus%%,*} $(BIN)/python -m benchmarks.gpu

test-slurm: .venv/.installed-dev
	tests/study/local-slurm.sh $(BIN)/pytest -m slow tests/study/test_slurm.py tests/study/test_rehearsal.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .win32_cache --follow-imports silent $(ON_WINDOWS)
	$(BIN)/lint-imports

bench: bench-suite bench-engine bench-study bench-curation bench-predict bench-leaderboard bench-significance

bench-suite: .venv/.installed
	$(BIN)/python -m benchmarks.suite $(BENCH_DATA)

bench-engine: .venv/.installed
	$(BIN)/python -m benchmarks.engine $(BENCH_DATA)

bench-study: .venv/.installed
	$(BIN)/python -m benchmarks.study $(BENCH_DATA)

bench-curation: .venv/.installed-bench
	$(BIN)/python -m benchmarks.curation $(BENCH_DATA)
	$(BIN)/python -m benchmarks.pretraining_data $(BENCH_DATA)

bench-predict: .venv/.installed-bench
	$(BIN)/python -m benchmarks.reading $(BENCH_DATA)
	$(BIN)/python -m benchmarks.findings $(BENCH_DATA) $(if $(CLASSIFIER),--classifier $(CLASSIFIER))
	$(BIN)/python -m benchmarks.predict $(BENCH_DATA) $(if $(CLASSIFIER),--classifier $(CLASSIFIER))

bench-leaderboard: .venv/.installed-dev
	$(BIN)/python -m benchmarks.leaderboard

bench-significance: .venv/.installed-dev
	$(BIN)/python -m benchmarks.significance

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --editable '.[$*]'
	touch $@

# Published checkpoints must load in this version too.
$(OLD_TRANSFORMERS): | .venv/.installed
	$(INSTALL) --no-deps --target $@ transformers==4.57.6 huggingface_hub==0.36.2 tokenizers==0.22.2
