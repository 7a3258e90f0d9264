# make dist TOOLCHAIN=PREFIX   rebuilds the committed components in dist/
# make test TOOLCHAIN=PREFIX   lints, runs the unit tests, and checks dist/ against its source
#
# PREFIX is a conda-forge environment with rust and rust-std-wasm32-unknown-unknown at this version.
RUST_VERSION := 1.96.0
PLUGINS := rules settle fixed demand schedule gate idle cel_rules headroom

ifeq ($(TOOLCHAIN),)
$(error Set TOOLCHAIN to an environment with Rust $(RUST_VERSION), or run `make plugins` at the top of the repository)
endif

# Cargo looks for its subcommands in CARGO_HOME first, where rustup's are, so call ours directly.
BIN := $(TOOLCHAIN)/bin
export PATH := $(BIN):$(PATH)
export CARGO := $(BIN)/cargo
export RUSTC := $(BIN)/rustc
export RUSTDOC := $(BIN)/rustdoc
export RUSTFMT := $(BIN)/rustfmt
export CARGO_TARGET_DIR := target
export CARGO_INCREMENTAL := 0

# On Linux the environment brings its own linker, and this script names it.
ACTIVATE := CONDA_PREFIX="$(TOOLCHAIN)"; for script in "$(TOOLCHAIN)"/etc/conda/activate.d/rust*.sh; do \
	[ ! -f "$$script" ] || . "$$script"; done;

# Native builds borrow the release profile, unoptimised, to share its procedural macros, which are
# most of a cold build.
NATIVE := $(ACTIVATE) CARGO_PROFILE_RELEASE_OPT_LEVEL=0

# Panic messages hold source paths. Cargo makes the workspace's own relative, and the remapping hides
# both CARGO_HOME and which registry or mirror a crate came from. In the profile, LTO would stop the
# macros from being shared. \037 separates the flags, so a path may hold spaces.
WASM_FLAGS := $$(printf -- '--remap-path-prefix=%s=crates\037' "$${CARGO_HOME:-$$HOME/.cargo}"/registry/src/*; \
	printf -- '-Cembed-bitcode=yes\037-Clto=fat')

.PHONY: dist test components lint unit-tests toolchain
.NOTPARALLEL:

dist: components
	cp $(PLUGINS:%=target/components/%.wasm) dist/

test: lint unit-tests components
	@for plugin in $(PLUGINS); do \
		cmp -s target/components/$$plugin.wasm dist/$$plugin.wasm || { stale=1; \
			echo "plugins/dist/$$plugin.wasm does not match its source: run \`make plugins\` and commit the result." >&2; }; \
	done; [ -z "$$stale" ]

lint: toolchain
	"$(BIN)/cargo-fmt" --all --check
	@$(NATIVE) "$(BIN)/cargo-clippy" clippy --locked --release --workspace --all-targets -- -D warnings

unit-tests: toolchain
	@$(NATIVE) "$(CARGO)" test --locked --release --workspace --quiet

components: toolchain
	@"$(CARGO)" fetch --locked
	@$(ACTIVATE) CARGO_ENCODED_RUSTFLAGS="$(WASM_FLAGS)" \
		"$(CARGO)" build --locked --release --target wasm32-unknown-unknown $(PLUGINS:%=-p %)
	@$(NATIVE) "$(CARGO)" build --locked --release --workspace --bin componentize
	@mkdir -p target/components
	@for plugin in $(PLUGINS); do \
		target/release/componentize target/wasm32-unknown-unknown/release/$$plugin.wasm \
			target/components/$$plugin.wasm || exit; \
	done

toolchain:
	@"$(RUSTC)" --version | grep -qF 'rustc $(RUST_VERSION) ' || \
		{ echo "$(TOOLCHAIN) has no Rust $(RUST_VERSION), and another version builds other bytes." >&2; exit 1; }
