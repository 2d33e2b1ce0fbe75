//! The SDKs: their own suites, and that they tell the same story as the command line.

mod golden;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;

use serde_json::Value;

use crate::world::*;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Sdk {
    Python,
    Typescript,
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path).canonicalize().unwrap()
}

fn python() -> PathBuf {
    probatum_testkit::installed("gate-tools", "python/bin/python")
}

/// The directory of the TypeScript SDK, once that is built.
fn typescript() -> PathBuf {
    static BUILT: Once = Once::new();
    let sdk = in_repository("sdk/typescript");
    let tsc = sdk.join("node_modules/.bin/tsc");
    probatum_testkit::require_recent_node();
    if !tsc.exists() {
        probatum_testkit::lacks("tsc, from scripts/install/gate-tools.sh")
    }
    BUILT.call_once(|| {
        let built = Command::new(tsc).current_dir(&sdk).output().unwrap();
        assert!(built.status.success(), "{built:?}");
    });
    sdk
}

impl Sdk {
    /// One call of the SDK, by a program that prints what `--json` would.
    pub(crate) fn call(
        self,
        world: &World,
        method: &str,
        arguments: &Value,
        options: &Value,
    ) -> Command {
        let (interpreter, program) = match self {
            Self::Python => (python(), "drive.py"),
            Self::Typescript => {
                typescript();
                ("node".into(), "drive.mjs")
            }
        };
        let mut command = world.program(interpreter);
        command.arg(in_repository("crates/probatum/tests/sdks").join(program)).arg(method);
        command
            .args([arguments, options].map(Value::to_string))
            .arg(world.binary())
            .stdin(Stdio::piped());
        command
    }
}

#[track_caller]
fn assert_suite_passes(world: &World, suite: &mut Command, sdk: &Path, without_skips: &str) {
    let said = Said::from(
        suite.current_dir(sdk).env("PROBATUM_TEST_BINARY", world.binary()).output().unwrap(),
    );
    assert_eq!(said.code, 0, "{}{}", said.out, said.err);
    assert_has(said.out, without_skips);
}

#[test]
fn the_python_suite_passes() {
    let world = World::new();
    let mut pytest = world.program(python());
    assert_suite_passes(
        &world,
        pytest.args(["-m", "pytest", "-q"]),
        &in_repository("sdk/python"),
        " passed in ",
    );
}

#[test]
fn the_typescript_suite_passes() {
    let world = World::new();
    let mut node = world.program("node");
    node.args(["--test", "--test-reporter=tap", "test/sdk.test.js"]);
    assert_suite_passes(&world, &mut node, &typescript(), "# skipped 0\n# todo 0\n");
}
