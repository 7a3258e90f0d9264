# Pinned tools live outside the checkout, so that every clone shares one download.
export BERM_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berm
cache := $(abspath $(BERM_CACHE))

# Set this to a directory of your own, with the programs in its bin/, to skip their install.
export BERM_TOOLS ?= $(cache)/tools

# The Python that has the packages of tests/sdk/requirements.txt.
export BERM_PYTHON := $(cache)/python/bin/python

# The toolchain is passed on by path and never put on PATH: host builds use your own cargo.
toolchain := $(cache)/wasm-toolchain

pins.tools := kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 valkey-server=9.1.0 kubernetes-helm=4.2.0
pins.wasm-toolchain := rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
pins.shellcheck := shellcheck=0.11.0
pins.cargo-deny := cargo-deny=0.19.0
pins.syft := syft=1.44.0
pins.python := python=3.13.16
pins.node := nodejs=24.16.0
pins.certificates := ca-certificates=2026.10.18
pins.kubelet := kubernetes-node=1.34.3 runc=1.4.1

helm := $(BERM_TOOLS)/bin/helm
version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# The static release binary, and the image that holds it.
binary := target/static/berm
image := dist/berm-$(version)-image.tar
certificates := '$(cache)/certificates/ssl/cacert.pem'

.PHONY: help tools test-tools bench bench-core sdk authoring demo plugins crds binary image dist soak mutants FORCE
.PHONY: test $(addprefix test-,host authoring plugins demo core node) lint $(addprefix lint-,rust templates sources)
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s  %s\n", $$1, $$2 }' Makefile

tools: $(filter $(cache)/tools,$(BERM_TOOLS)) ## Install etcd, Kubernetes, kubectl, Helm and Valkey into the cache

test-tools: tools ## Put docker-registry and promtool, for the tests, beside those
	@tests/harness/install-tool docker-registry docker-registry '$(abspath $(BERM_TOOLS))/bin'
	@tests/harness/install-tool promtool prometheus '$(abspath $(BERM_TOOLS))/bin'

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

demo: tools sdk ## Watch Berm serve a claim and change its policies, on a local control plane
	$(build)
	@"$(bin)/demo" "$(bin)/berm"

benchmarks := $(addprefix bench-,speed scale overload tenants churn failover swaps trace router)

bench: bench-speed ## Measure latency, writes, CPU and memory. docs/performance.md has the other bench-* targets

$(benchmarks): bench-%: binary tools
	cargo run --locked --release --package berm-harness --bin bench -- $(binary) $* $(BENCH_FLAGS)

bench-core:
	cargo run --locked --profile soak --package berm-sim -- scale

plugins: $(toolchain) ## Rebuild the committed plugins with the pinned toolchain
	$(MAKE) -C plugins dist TOOLCHAIN=$(toolchain)

crds: ## Rewrite the chart's copy of the CRDs
	$(build)
	"$(bin)/berm" crds >charts/berm/files/crds.yaml

binary:
	packaging/binary $(binary)

image: binary $(cache)/certificates ## Write the container image to dist/, with no container engine
	@mkdir -p dist
	@packaging/image $(binary) $(certificates) $(version) $(image)

# `make dist CROSS=arm64` adds an image and an archive for that architecture. No other target takes notice of it.
unexport CROSS
cross_binary := target/static/$(CROSS)/berm

dist: image tools $(cache)/syft ## Write the image, the binary's archive, the chart, manifests, an SBOM and checksums to dist/
	@packaging/archive $(binary) $(binary) $(version) dist
ifdef CROSS
	CROSS=$(CROSS) packaging/binary $(cross_binary)
	@CROSS=$(CROSS) packaging/image $(cross_binary) $(certificates) $(version) dist/berm-$(version)-image-$(CROSS).tar
	@CROSS=$(CROSS) packaging/archive $(cross_binary) $(binary) $(version) dist
endif
	@packaging/dist '$(abspath $(helm))' '$(cache)/syft/bin/syft' $(version) dist

test-node: image tools sdk $(cache)/kubelet ## Run the image by the chart on a real kubelet. Needs root
	PATH='$(abspath $(BERM_TOOLS))/bin:$(cache)/kubelet/bin':"$$PATH" tests/node/run $(image)

# Clippy's own compiler builds the workspace, so that it needs no second pass over every dependency.
# MAKEFLAGS would limit cargo to the two jobs below.
linted := MAKEFLAGS= CLIPPY_ARGS=-Dwarnings cargo --config 'build.rustc-workspace-wrapper="clippy-driver"'

# Two parts run at a time, since none keeps every core busy.
test: lint-sources ## Run every check and test, and the demo
	$(MAKE) -j2 lint-rust test-plugins
	$(MAKE) -j2 test-authoring test-host lint-templates test-demo

# Most tests wait for a cluster, so more of them than there are cores finish sooner.
test-host:
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-5} $(linted) test --workspace --locked

test-authoring:
	RUST_TEST_THREADS=2 $(linted) test --workspace --locked --test authoring

test-plugins:
	MAKEFLAGS= make -C plugins test TOOLCHAIN=$(toolchain)

test-demo:
	@"$(bin)/demo" "$(bin)/berm"

test-core: ## Run the core's unit tests and the planners' table tests, in seconds and with no cluster
	cargo test --locked --package berm-core --config profile.dev.package.berm-core.opt-level=0

soak: ## Run a million random histories through the simulator
	cargo run --locked --profile soak --package berm-sim -- soak

mutants: ## Plant known bugs in turn, and expect the simulator to catch each
	tests/mutants/run

lint: lint-sources lint-rust ## Check formatting, lints, types, scripts, the chart and the core's dependencies
	$(MAKE) lint-templates

lint-rust:
	$(linted) build --workspace --bins --tests --test authoring --locked

lint-templates:
	MAKEFLAGS= tests/authoring/lint "$(bin)/berm" '$(cache)'

lint-sources: $(cache)/shellcheck $(cache)/cargo-deny test-tools authoring
	cargo fmt --all --check
	for workspace in . plugins; do \
	  '$(cache)/cargo-deny/bin/cargo-deny' --locked --log-level error --manifest-path $$workspace/Cargo.toml \
	    check --config deny.toml licenses bans sources || exit; \
	done
	for patch in tests/mutants/*.patch; do git apply --check "$$patch" || exit; done
	git grep --untracked -zlE '^#!.*[/ ](ba)?sh( |$$)' -- ':!*.md' ':!*.rs' | xargs -0 $</bin/shellcheck --external-sources
	cd tests/sdk && for check in 'ruff format --check --config pyproject.toml' 'ruff check --config pyproject.toml' mypy; do \
	  '$(BERM_PYTHON)' -I -m $$check . ../node ../../examples/runtime || exit; \
	done
	'$(helm)' lint --strict --quiet --kube-version 1.34.0 charts/berm
	'$(helm)' lint --strict --quiet --kube-version 1.34.0 charts/berm --values tests/chart/everything.yaml
	'$(BERM_TOOLS)/bin/promtool' test rules tests/chart/alerts.yaml
	@tree=$$(cargo tree --locked --package berm-core --edges normal,build --prefix none) || exit; \
	if echo "$$tree" | grep -E '^(kube|k8s-openapi|tokio|wasmtime)[ -]'; then \
	  echo 'berm-core must not depend on the crates above.' >&2; exit 1; \
	fi

# The pins are recorded last, so an interrupted install is redone just as a changed pin is.
# The lock, where flock exists, makes a second checkout wait for the first one's install.
$(addprefix $(cache)/,tools wasm-toolchain shellcheck cargo-deny syft python node certificates kubelet): $(cache)/%: FORCE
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
