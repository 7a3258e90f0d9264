# Pinned tools live outside the checkout, so that every clone shares one download.
export BERM_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berm
cache := $(abspath $(BERM_CACHE))

# Set this to a directory of your own, with the programs in its bin/, to skip their install.
export BERM_TOOLS ?= $(cache)/tools

# The Python that has the packages of tests/sdk/requirements.txt.
export BERM_PYTHON := $(cache)/python/bin/python

# The toolchain is passed on by path and never put on PATH: host builds use your own cargo.
toolchain := $(cache)/wasm-toolchain

pins.tools := kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 valkey-server=9.1.0
pins.wasm-toolchain := rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
pins.shellcheck := shellcheck=0.11.0
pins.python := python=3.13.16
pins.node := nodejs=24.16.0

.PHONY: help tools registry bench-swaps sdk authoring demo plugins test soak mutants lint FORCE
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s  %s\n", $$1, $$2 }' Makefile

tools: $(filter $(cache)/tools,$(BERM_TOOLS)) ## Install etcd, Kubernetes, kubectl and Valkey into the cache

registry: tools ## Put docker-registry, for the tests, beside those tools
	@test -x '$(BERM_TOOLS)/bin/docker-registry' || tests/harness/install-registry '$(abspath $(BERM_TOOLS))/bin'

sdk: $(cache)/python ## Install Python, the published SDK and its linters into the cache
	@set -e; exec 9>'$<.lock'; \
	if command -v flock >/dev/null; then flock 9; fi; \
	if cmp -s tests/sdk/requirements.txt '$</.requirements'; then exit; fi; \
	echo 'Installing tests/sdk/requirements.txt into $<'; \
	'$(BERM_PYTHON)' -I -m pip install --quiet --no-deps --root-user-action=ignore -r tests/sdk/requirements.txt; \
	cp tests/sdk/requirements.txt '$</.requirements'

authoring: sdk $(toolchain) $(cache)/node ## Install what builds and lints plugins in Rust, Python and JavaScript
	@set -e; example=$$(mktemp -d); trap 'rm -rf "$$example"' EXIT; \
	cp -R examples/plugins/office-hours/Cargo.* examples/plugins/office-hours/src "$$example"; \
	mkdir "$$example/.berm"; cp -RL plugins/sdk "$$example/.berm"; \
	for project in plugins "$$example"; do \
	  RUSTC='$(toolchain)/bin/rustc' '$(toolchain)/bin/cargo' fetch --quiet --manifest-path "$$project/Cargo.toml"; \
	done
	@set -e; exec 9>'$(cache)/node.lock'; \
	if command -v flock >/dev/null; then flock 9; fi; \
	if cmp -s tests/authoring/package-lock.json '$(cache)/node/.packages'; then exit; fi; \
	echo 'Installing tests/authoring/package-lock.json into $(cache)/node'; \
	cp tests/authoring/package.json tests/authoring/package-lock.json '$(cache)/node'; \
	(cd '$(cache)/node' && PATH="$$PWD/bin:$$PATH" npm ci --ignore-scripts --no-audit --no-fund); \
	cp tests/authoring/package-lock.json '$(cache)/node/.packages'

# --examples turns on the features that the tests use, so both share one build of wasmtime.
build := cargo build --workspace --bins --examples --locked
bin := $$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')/debug

demo: tools ## Watch Berm serve a claim and change its policies, on a local control plane
	$(build)
	@"$(bin)/demo" "$(bin)/berm"

bench-swaps: tools ## Swap 1,000 plugins under claim load. BERM=PATH measures another build
	$(build)
	@"$(bin)/bench-swaps" "$(or $(BERM),$(bin)/berm)"

plugins: $(toolchain) ## Rebuild the committed plugins with the pinned toolchain
	$(MAKE) -C plugins dist TOOLCHAIN=$(toolchain)

# Most tests wait for a cluster, so more of them than there are cores finish sooner.
test: export RUST_TEST_THREADS ?= 4
test: lint tools registry authoring ## Run every check and test, then the demo
	$(MAKE) -C plugins test TOOLCHAIN=$(toolchain)
	cargo test --workspace --locked
	$(MAKE) demo

soak: ## Run a million random histories through the simulator
	cargo run --locked --profile soak --package berm-sim -- soak

mutants: ## Plant known bugs in turn, and expect the simulator to catch each
	tests/mutants/run

lint: $(cache)/shellcheck authoring ## Check formatting, lints, types, shell scripts and the core's dependencies
	cargo fmt --all --check
	for patch in tests/mutants/*.patch; do git apply --check "$$patch" || exit; done
	cargo clippy --workspace --all-targets --locked -- -D warnings
	git grep --untracked -zlE '^#!.*[/ ](ba)?sh( |$$)' -- ':!*.md' ':!*.rs' | xargs -0 $</bin/shellcheck
	cd tests/sdk && for check in 'ruff format --check' 'ruff check' mypy; do '$(BERM_PYTHON)' -I -m $$check || exit; done
	$(build)
	tests/authoring/lint "$(bin)/berm" '$(cache)'
	@tree=$$(cargo tree --locked --package berm-core --edges normal,build --prefix none) || exit; \
	if echo "$$tree" | grep -E '^(kube|k8s-openapi|tokio|wasmtime)[ -]'; then \
	  echo 'berm-core must not depend on the crates above.' >&2; exit 1; \
	fi

# The pins are recorded last, so an interrupted install is redone just as a changed pin is.
# The lock, where flock exists, makes a second checkout wait for the first one's install.
$(cache)/tools $(cache)/wasm-toolchain $(cache)/shellcheck $(cache)/python $(cache)/node: $(cache)/%: FORCE
	@mkdir -p '$(cache)'
	@set -e; exec 9>'$@.lock'; \
	if command -v flock >/dev/null; then flock 9; fi; \
	if grep -qsxF '$(pins.$*)' '$@/.pins'; then exit; fi; \
	if ! command -v micromamba >/dev/null; then \
	  echo 'micromamba is needed to install $(pins.$*).' >&2; \
	  echo 'Get it from https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html' >&2; \
	  exit 1; \
	fi; \
	echo 'Installing $(pins.$*) into $@'; \
	rm -rf '$@'; \
	micromamba create --quiet --yes --prefix '$@' --override-channels -c conda-forge $(subst =,==,$(pins.$*)); \
	echo '$(pins.$*)' >'$@/.pins'
