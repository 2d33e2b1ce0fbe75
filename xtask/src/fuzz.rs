//! `cargo xtask fuzz`: runs libFuzzer on the targets in `fuzz/`, with stable Rust.

use std::collections::BTreeSet;
use std::fs::{self, File};

use regex::Regex;

use crate::Result;
use crate::repository::{self, root};
use crate::shell::{Run, cargo, isolated};

const USUAL_SECONDS: &str = "600";
/// Each target, and the files whose quoted words are its dictionary.
const TARGETS: [(&str, &[&str]); 7] = [
    ("streams", &["crates/probatum-model/src/*.rs"]),
    ("reports", &["crates/probatum-checks/src/results/*.rs"]),
    ("proofs", &["sdk/typescript/src/generated/types.ts"]),
    ("config", &["docs/probatum.schema.json"]),
    ("hooks", &["crates/probatum-hooks/src/*.rs"]),
    ("acp", &["crates/probatum-acp/src/*.rs", "crates/probatum-chat/src/slash_commands.rs"]),
    ("proxy", &["crates/probatum-exec/src/linux/proxy/request.rs"]),
];

pub(crate) fn run(args: &[&str]) -> Result {
    let (seconds, named) = match args {
        ["--seconds", seconds, named @ ..] => (*seconds, named),
        named => (USUAL_SECONDS, named),
    };
    let names = TARGETS.map(|(name, _)| name);
    if let Some(unknown) = named.iter().find(|name| !names.contains(name)) {
        return Err(
            format!("there is no target `{unknown}`; there are: {}", names.join(", ")).into()
        );
    }
    cargo(&["build", "--locked", "--package=fuzz", "--features=libfuzzer"])
        .env("RUSTC_WORKSPACE_WRAPPER", root().join("xtask/src/fuzz/rustc.sh"))
        .run()?;
    let mut chosen = TARGETS.iter().filter(|(name, _)| named.is_empty() || named.contains(name));
    chosen.try_for_each(|(name, sources)| fuzz(name, sources, seconds))
}

/// The inputs that it has found stay in `target/fuzz`, for the next time.
fn fuzz(name: &str, sources: &[&str], seconds: &str) -> Result {
    let (directory, scratch) = (repository::target().join("fuzz").join(name), tempfile::tempdir()?);
    fs::create_dir_all(directory.join("corpus"))?;
    fs::write(directory.join("dictionary"), dictionary(sources)?)?;
    let log = directory.join("log");
    let mut fuzzer = isolated("env", scratch.path(), &directory);
    // Rust's own `main` would ignore this signal, and the product relies on that.
    fuzzer.arg("--ignore-signal=PIPE").arg(repository::target().join("debug/fuzzer"));
    fuzzer.args([
        "-dict=dictionary",
        "-timeout=10",
        &format!("-max_total_time={seconds}"),
        "corpus",
    ]);
    fuzzer.arg(root().join("fuzz/seeds").join(name)).env("FUZZ_TARGET", name);
    if !fuzzer.stderr(File::create(&log)?).status()?.success() {
        return Err(format!("{name} has found a fault; {} names the input", log.display()).into());
    }
    let log = fs::read(log)?;
    println!("{name}: {}", String::from_utf8_lossy(&log).lines().next_back().unwrap_or_default());
    Ok(())
}

fn dictionary(sources: &[&str]) -> Result<String> {
    let (word, mut words) =
        (Regex::new(r#""([ !#-\[\]-~]{2,40})"|(?m)^ +([a-z_]+)\??: "#)?, BTreeSet::new());
    for file in repository::files(sources)? {
        let text = repository::read(file)?;
        words.extend(
            word.captures_iter(&text).map(|found| format!("\"{}\"\n", found.extract::<1>().1[0])),
        );
    }
    Ok(String::from_iter(words))
}
