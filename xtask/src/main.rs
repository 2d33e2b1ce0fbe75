//! `cargo xtask`: tasks for working on Probatum.
#![allow(clippy::print_stdout, clippy::print_stderr)]

#[cfg(target_os = "linux")]
mod benchmarks;
#[cfg(target_os = "linux")]
mod fuzz;
mod gates;
mod generate;
mod repository;
mod shell;
mod test_suite;

use std::env;
use std::error::Error;
use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage:
  cargo xtask test [--no-skips] [NAME]  install what the tests need, and run them all, or those with NAME in their name
  cargo xtask generate                  write the SDKs' types from the worker's schema
  cargo xtask check [STEP]...           formats, lints, types, dependencies, generated files and docs
  cargo xtask stability                 the whole suite, three times
  cargo xtask coverage [--raise]        hold coverage to its floors; --raise lifts them to it
  cargo xtask package [--inspect]       pack into target/dist, and try it; --inspect tries what is there
  cargo xtask record [--ci]             record a chat on a pseudoterminal; --ci also notes the CI job
  cargo xtask certify PROVIDER/MODEL [--base-url URL]
                                        try a live model, which costs money
  cargo xtask acceptance [--release]    run the tests that each claim is bound to
  cargo xtask release                   say whether this commit may be released
on Linux:
  cargo xtask fuzz [--seconds N] [TARGET]...
                                        fuzz each parser for N (600) seconds
  cargo xtask bench-peers [OPTIONS] [start|turn|denied-turn|memory]...
  cargo xtask bench [OPTIONS] [turns|large-turn|first-start|second-start|grep|output|history
                               |npm-install|cargo-build|ignored-files|wide-directory|proof|check|hook]...
      --binary PATH  what to measure; without it, a release build is made
      --rounds N     how often to measure (5)
      --quick        small sizes, to try the benchmark itself
  cargo xtask bench-verdicts [--binary PATH] [--commits N] DIR...
      replays the last N (40) commits of each git repository; its check is `git config probatum.check`, or detected
  cargo xtask bench-sessions|bench-runners|bench-eval|bench-workers [BINARY]
      without BINARY, a debug build is made";

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    let done = match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["test", ref args @ ..] => test_suite::run(args),
        ["generate"] => generate::write(),
        ["check", ref steps @ ..] => gates::check::run(steps),
        ["stability"] => gates::stability(),
        ["coverage"] => gates::coverage::run(false),
        ["coverage", "--raise"] => gates::coverage::run(true),
        ["package"] => gates::package::run(),
        ["package", "--inspect"] => gates::package::inspect().map(drop),
        ["record"] => gates::terminal::record(),
        ["record", "--ci"] => {
            gates::terminal::record().and_then(|()| gates::evidence::note_ci_job())
        }
        ["certify", model] => gates::certify::run(model, None),
        ["certify", model, "--base-url", url] => gates::certify::run(model, Some(url)),
        ["acceptance"] => gates::acceptance::run(false),
        ["acceptance", "--release"] => gates::acceptance::run(true),
        ["release"] => gates::release(),
        #[cfg(target_os = "linux")]
        ["fuzz", ref args @ ..] => fuzz::run(args),
        #[cfg(target_os = "linux")]
        [name, ref args @ ..] => benchmarks::run(name, args),
        _ => Err(USAGE.into()),
    };
    done.inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
