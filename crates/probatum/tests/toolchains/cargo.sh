# shellcheck shell=bash
set_up() {
  printf '[source.crates-io]\nreplace-with = "own"\n[registries.own]\nindex = "sparse+%s/index/"\n' "$REGISTRY" |
    write ~/.cargo/config.toml
  echo target >.gitignore
  printf '[package]\nname = "calc"\nedition = "2024"\n[dependencies]\nearly = "1"\n' >Cargo.toml
  echo 'pub fn state() -> String { format!("{} broken", early::NAME) }' | write src/lib.rs
  echo '#[test] fn has_a_state() { assert_eq!(calc::state(), "early mended"); }' | write tests/state.rs
  cargo build
}
reinstall() { rm -r target && cargo build; }
add() { cargo add fresh && cargo fetch; }
run_tests() { cargo test; }
