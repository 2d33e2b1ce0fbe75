//! `probatum init`

use std::io::Write;

use probatum_core::{Check, Command};
use probatum_render::text;
use probatum_runtime::{Failure, Project};
use serde_json::json;

pub(super) fn init(project: &Project, json: bool) -> Result<(), Failure> {
    let (loader, checks) = (project.loader()?, project.detect_checks());
    let hosts = project.package_hosts(&checks, &project.probe_sandbox());
    let path = loader.init(&checks, &hosts)?.display().to_string();
    let commands =
        Vec::from_iter(checks.iter().map(|check| Command::Argv(check.command.clone()).to_string()));
    let found = match checks.is_empty() {
        true => "No test command was found: add one under `checks`, then run `probatum trust`."
            .to_owned(),
        false => {
            format!("A run must pass {}.", Vec::from_iter(checks.iter().map(describe)).join(", "))
        }
    };
    let offer = if hosts.is_empty() {
        ""
    } else {
        " A comment in it offers the hosts that packages come from."
    };
    let message = match json {
        true => {
            json!({ "path": path, "check": commands.first(), "checks": commands, "hosts": hosts })
                .to_string()
        }
        false => text::line(&format!("Wrote and trusted {path}. {found}{offer}")),
    };
    Ok(writeln!(anstream::stdout(), "{message}")?)
}

pub(super) fn describe(check: &Check) -> String {
    let place = (check.cwd.as_os_str() != ".").then(|| format!(" in {}", check.cwd.display()));
    format!("`{}`{}", Command::Argv(check.command.clone()), place.unwrap_or_default())
}
