# Every target fetches what it needs into .cache/, .venv/ and web/node_modules/, once.

PYTHON ?= python3
UV := $(or $(shell command -v uv),$(CURDIR)/.cache/uv/bin/uv)
BIN := $(CURDIR)/.venv/bin
PYTEST := $(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder
PACKAGES := .venv/.synced
WEB_PACKAGES := web/node_modules/.package-lock.json
UI := server/truss_server/app/web/static/index.html
UI_SOURCES := $(shell find web -name node_modules -prune -o -type f -print)
STUBS := '*_pb2*' web/src/gen docs/cli.md docs/api.md

# Trust the certificates that the system trusts, as pip and npm do behind a company's proxy.
export UV_SYSTEM_CERTS ?= 1

.PHONY: run dev pinned test test-all chaos soak bench screenshots lint format gen check-stubs wheel ui

run: $(PACKAGES) $(UI)
	$(BIN)/trussctl up $(ARGS)

dev: $(PACKAGES) $(UI)
	$(BIN)/python scripts/dev.py

pinned: $(PACKAGES)
	$(BIN)/python -m tests.support.pinned

test: pinned $(UI)
	$(BIN)/python -m tests.support.chromium
	npm --prefix web test
	$(PYTEST) -m "not slow" $(ARGS)

test-all: test
	$(BIN)/python -m tests.support.pinned --all
	$(PYTEST) -m slow $(ARGS)

chaos: $(PACKAGES) $(UI)
	$(BIN)/python -m tests.chaos --faults 500 $(ARGS)

soak: $(PACKAGES) $(UI)
	$(BIN)/python -m tests.chaos --soak-minutes 30 $(ARGS)

bench: $(PACKAGES) $(UI)
	$(BIN)/python -m tests.bench $(ARGS)

screenshots: $(PACKAGES) $(UI)
	$(BIN)/python -m tests.support.chromium
	$(BIN)/python -m tests.browser.screenshots docs/images

lint: $(PACKAGES) $(WEB_PACKAGES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	for image in tests/releases/*/api.binpb.gz; do $(BIN)/buf breaking --against $$image || exit; done
	$(BIN)/buf format --diff --exit-code
	npm --prefix web run lint

format: $(PACKAGES) $(WEB_PACKAGES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/buf format --write
	npm --prefix web run format

gen: $(PACKAGES) $(WEB_PACKAGES)
	rm -f proto/truss_api/v1/*_pb2* proto/truss_link/*_pb2*
	PATH="$(BIN):$$PATH" python -m grpc_tools.protoc -Iproto --python_out=proto --grpc_python_out=proto \
		--mypy_out=quiet:proto --mypy_grpc_out=quiet:proto proto/truss_api/v1/*.proto proto/truss_link/*.proto
	PATH="$(BIN):$$PATH" python -m grpc_tools.protoc -Iproto -Iserver --python_out=server --mypy_out=quiet:server \
		server/truss_server/*/*.proto server/truss_server/*/*/*.proto
	$(BIN)/buf generate --path proto/truss_api
	$(BIN)/python scripts/reference.py

check-stubs: gen
	@test -z "$$(git status --porcelain -- $(STUBS))" || \
		{ git status --short -- $(STUBS); echo "The stubs or references are stale: run 'make gen' and commit them."; exit 1; }

wheel: $(UV)
	$(UV) build

ui: $(UI)

$(CURDIR)/.cache/uv/bin/uv:
	$(PYTHON) -m venv .cache/uv
	.cache/uv/bin/pip install --quiet "uv>=0.13,<0.14"

$(PACKAGES): pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	touch $@

$(WEB_PACKAGES): web/package-lock.json
	npm --prefix web ci --ignore-scripts

$(UI): $(WEB_PACKAGES) $(UI_SOURCES)
	npm --prefix web run build
