NEW_TMUX := $(CURDIR)/.tools/tmux-3.7/bin/tmux
TESTS := cargo nextest run --locked --workspace --features test-hooks
BROWSER_TESTS := cd web && node_modules/.bin/playwright test
TEST_PROFILE := regular
ON_NEW_TMUX := test(/^(crashes|generic|guard|people|soak|targets|sessions::(names|spawn)|projects::placement)::|^wrappers::(nothing|claude)|^conformance::claude::a_narrow_pane|::the_attach_commands/)

.PHONY: build dist check-dist demo quick test test-web test-all test-latest lint check-macos bench soak captures

build:
	cargo build --locked --release

# An archive and a wheel for this machine, in dist/. CI does not run it.
dist:
	scripts/install-tools.sh dist
	scripts/dist.sh

# Installs what `make dist` wrote outside the checkout, and delivers a message with each package.
check-dist:
	scripts/install-tools.sh check-dist
	cargo build --locked --workspace
	scripts/check-install.sh archive
	scripts/check-install.sh pipx
	scripts/check-install.sh uv

demo:
	scripts/install-tools.sh demo
	cargo build --locked --workspace
	target/debug/demo

# For work in progress: every test that needs no real agent, and one conversation with each agent.
quick:
	scripts/install-tools.sh test
	cargo build --locked --workspace --all-targets --features test-hooks
	$(TESTS) --profile quick

# All but a few long tests on the system's tmux; then on 3.7 what tmux has a part in, with one case for a real agent.
# The second run also polls the panes, as ackmux does where the kernel reports no output.
test:
	scripts/install-tools.sh test
	cargo build --locked --workspace --all-targets --features test-hooks
	$(TESTS) --profile $(TEST_PROFILE)
	TESTBED_TMUX=$(NEW_TMUX) TESTBED_WATCH=poll $(TESTS) -E '$(ON_NEW_TMUX)'
	$(BROWSER_TESTS)
	scripts/check-install.sh

# Only the browser tests.
test-web:
	scripts/install-tools.sh test
	cargo build --locked --workspace --features test-hooks
	$(BROWSER_TESTS)

# `make test` with the long tests that .config/nextest.toml lists.
test-all:
	$(MAKE) test TEST_PROFILE=default

# The conformance suite on each agent's newest release. CI does not run it, since a release
# can break it with no change of ours. `make test` goes back to the pinned releases.
test-latest:
	scripts/install-tools.sh test-latest
	cargo build --locked --workspace --all-targets --features test-hooks
	$(TESTS) -E 'test(/^conformance::/) - test(/^conformance::\w+_old::/)'

lint:
	scripts/install-tools.sh lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features test-hooks -- -D warnings
	shellcheck scripts/*.sh docs/examples/*.sh .ci/run
	.tools/actionlint .github/workflows/*.yml
	cd web && node_modules/.bin/biome ci --error-on-warnings .
	cd web && node_modules/.bin/tsc -p tsconfig.json && node_modules/.bin/tsc -p tsconfig.worker.json

# Has the compiler check the code for macOS. Its own target folder lets it run beside another build.
check-macos:
	scripts/install-tools.sh check-macos
	CARGO_TARGET_DIR=target/macos scripts/check-macos.sh

bench:
	scripts/install-tools.sh test
	cargo build --locked --release --workspace
	target/release/bench $(PARTS)

soak:
	scripts/install-tools.sh test
	cargo build --locked --release --workspace
	TESTBED_WATCH=events target/release/soak $(SEED)
	TESTBED_WATCH=poll target/release/soak $(SEED)

# Takes the screens and records in tests/captures again. PROGRAMS="codex gemini" picks some.
captures:
	scripts/install-tools.sh test
	cargo build --locked --workspace
	target/debug/capture tests/captures $(PROGRAMS)
