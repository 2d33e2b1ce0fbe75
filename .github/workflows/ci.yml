name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions: {contents: read}
jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      - name: Install Rust
        run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - name: Let bubblewrap have its user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run everything as root, since some tests need that
        run: sudo -E env PATH="$PATH" bash -ec '.ci/run; cargo xtask record --ci'
      - uses: actions/upload-artifact@v4
        with: {name: evidence-linux, path: target/evidence}

  # The other crates' tests need Linux's sandboxes.
  elsewhere:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: macos, runner: macos-15}
          - {name: windows, runner: windows-2025}
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run: {shell: bash}
    steps:
      - name: Keep the line ends as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Install Rust
        run: rustup toolchain install 1.95 --component clippy && rustup default 1.95
      - run: cargo clippy --locked --package probatum -- -D warnings
      - run: cargo test --locked --package probatum-model
      - name: The demo, under Seatbelt
        if: matrix.name == 'macos'
        run: cargo run --locked --package probatum -- demo
      - name: A run with a check is refused, for want of a sandbox
        if: matrix.name == 'windows'
        run: |
          status=0
          cargo run --locked --package probatum -- run task --model scripted/crates/probatum/demo/script.yaml --check "cargo --version" 2>refusal || status=$?
          test "$status" = 64
          grep "no sandbox works" refusal
          rm refusal
      - run: cargo xtask record --ci
      - uses: actions/upload-artifact@v4
        with:
          name: evidence-${{ matrix.name }}
          path: target/evidence
