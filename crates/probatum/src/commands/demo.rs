//! `probatum demo`: only the model is simulated. The gate, the sandbox and the checks are the real ones.

use std::fs;
use std::process::ExitCode;

use probatum_agent::Crew;
use probatum_config::{CheckSource, Config};
use probatum_core::{Check, CheckOrigin, Mode, Permissions};

use crate::errand::Errand;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::terms::Task;
use crate::{crew, extensions, setup};

const PROMPT: &str = "Fix the failing test.";
const SCRIPT: &str = include_str!("../../demo/script.yaml");
const FILES: [(&str, &str); 2] = [
    ("bill.py", include_str!("../../demo/project/bill.py")),
    ("test_bill.py", include_str!("../../demo/project/test_bill.py")),
];

pub(super) fn demo(json: bool) -> Result<ExitCode, Failure> {
    let project = tempfile::Builder::new().prefix("probatum-demo-").tempdir()?;
    FILES.iter().try_for_each(|(name, text)| fs::write(project.path().join(name), text))?;
    let machine = Machine::at(project.path())?;
    machine.require_workable_project()?;

    let command = ["python3", "-m", "unittest"].map(str::to_owned).into();
    let check = Check::new("tests", command, CheckOrigin::Declared);
    let config = Config {
        checks: CheckSource::Declared(vec![check]),
        permissions: Permissions { mode: Mode::Full, ..Permissions::default() },
        ..Config::default()
    };
    setup::require_programs(&machine, &setup::checks(&machine, &config))?;
    // The repaired project stays, for the user to look at.
    let _ = project.keep();
    let default = crew::member(config.team.default.clone(), probatum_model::scripted(SCRIPT)?);
    let task = Task::for_model(PROMPT.to_owned(), Vec::new(), &*default.model);
    let crew = Crew { default, others: Vec::new(), flow: None };
    Errand::start(&machine, config, crew, task, false, &extensions::on_stderr)?.at_terminal(json)
}
