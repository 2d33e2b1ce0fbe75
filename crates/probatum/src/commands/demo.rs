//! `probatum demo`: only the model is simulated. The gate, the sandbox and the checks are the real ones.

use std::fs;
use std::process::ExitCode;
use std::sync::Arc;

use probatum_config::{CheckSource, Config};
use probatum_core::{Check, CheckOrigin, Mode, Permissions};
use probatum_runtime::{
    Agents, ConfiguredAgent, Environment, Failure, Message, Project, Work, preflight,
};

use crate::ui::Terminal;

const PROMPT: &str = "Fix the failing test.";
const SCRIPT: &str = include_str!("../../demo/script.yaml");
const FILES: [(&str, &str); 2] = [
    ("bill.py", include_str!("../../demo/project/bill.py")),
    ("test_bill.py", include_str!("../../demo/project/test_bill.py")),
];

pub(super) fn demo(environment: &Arc<Environment>, json: bool) -> Result<ExitCode, Failure> {
    let directory = tempfile::Builder::new().prefix("probatum-demo-").tempdir()?;
    FILES.iter().try_for_each(|(name, text)| fs::write(directory.path().join(name), text))?;
    let project = Project::at(environment, directory.path())?;
    project.require_workable_project()?;

    let command = ["python3", "-m", "unittest"].map(str::to_owned).into();
    let check = Check::new("tests", command, CheckOrigin::Declared);
    let config = Config {
        checks: CheckSource::Declared(vec![check]),
        permissions: Permissions { mode: Mode::Full, ..Permissions::default() },
        ..Config::default()
    };
    preflight::require_programs(&project, &preflight::checks(&project, &config))?;
    // The repaired project stays, for the user to look at.
    let _ = directory.keep();
    let default = ConfiguredAgent::new(&config.team.default, probatum_model::scripted(SCRIPT)?);
    let message = Message { text: PROMPT.to_owned(), images: Vec::new() };
    let mut run = project.new_run(config, Work::Model(Some(message)));
    run.agents = Some(Agents { default, others: Vec::new(), flow: None, challenger: None });
    Terminal::drive(&project, run, json)
}
