//! `probatum check`

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use probatum_config::{ConfigError, Flags};
use probatum_render::check_report;
use probatum_runtime::{CheckRequest, Failure, Project, Report, Unattended};
use probatum_workspace::Workspace;

use crate::cli::WrapFlags;
use crate::signals;
use crate::ui::{Terminal, ask};

#[derive(Args)]
pub(crate) struct CheckFlags {
    /// Judge against the merge base with this; by default against HEAD
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Judge this commit; by default the files as they are
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    /// How to report
    #[arg(long, default_value = "text")]
    format: ReportFormat,
    #[command(flatten)]
    flags: WrapFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ReportFormat {
    Text,
    /// For a pull request's comment
    Markdown,
    /// Annotations, and the job's summary
    Github,
}

pub(super) fn check(project: &Project, flags: CheckFlags, json: bool) -> Result<ExitCode, Failure> {
    let CheckFlags { base, head, format, flags } = flags;
    if json && format != ReportFormat::Text {
        return Err(Failure::usage("--json and --format both say how to report; give one"));
    }
    let (request, flags) = (CheckRequest { base, head }, Flags::from(flags));
    let run = match project.check(&request, &flags) {
        Err(Failure::Config(error)) => match *error {
            ConfigError::Untrusted(file) if ask::is_anyone_there() && ask::trust(&file) => {
                project.loader()?.trust(&file)?;
                project.check(&request, &flags)?
            }
            error => return Err(error.into()),
        },
        run => run?,
    };
    if format == ReportFormat::Text {
        return Terminal::drive(project, run, json);
    }
    let (run, mut written) = (run.open(Arc::new(Unattended), signals::abort()?)?, Ok(()));
    let outcome = run.drive_to_report(|report| written = write(project, report, format))?;
    Ok(written.map(|()| outcome.exit_code().into())?)
}

fn write(project: &Project, report: &Report<'_>, format: ReportFormat) -> io::Result<()> {
    let markdown = check_report::markdown(report);
    if format == ReportFormat::Markdown {
        return io::stdout().write_all(markdown.as_bytes());
    }
    if let Some(summary) = project.environment.raw_variable("GITHUB_STEP_SUMMARY") {
        File::options().create(true).append(true).open(summary)?.write_all(markdown.as_bytes())?;
    }
    let workspace = Workspace::open(&project.root)?;
    let directory = workspace.checkout_top().and_then(|top| project.root.strip_prefix(top).ok());
    io::stdout()
        .write_all(check_report::annotations(report, directory.unwrap_or(Path::new(""))).as_bytes())
}
