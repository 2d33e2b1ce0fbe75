//! Runs a project's checks once, as a run would, and keeps no record of that.

use std::sync::Arc;

use probatum_config::Config;
use probatum_core::{Cancel, CheckResult, CheckTerms};

use crate::{Failure, Project, Unattended, Work};

pub struct TriedCheck {
    pub terms: CheckTerms,
    /// Absent if it was interrupted.
    pub result: Option<CheckResult>,
    pub output: String,
}

impl Project {
    /// They run in a view, so the project stays as it is.
    pub fn try_checks(&self, config: &Config, cancel: Cancel) -> Result<Vec<TriedCheck>, Failure> {
        let run =
            self.new_run(config.clone(), Work::ChecksAlone).open(Arc::new(Unattended), cancel)?;
        let tried = run.drive().and_then(|()| {
            let checks = run.view().read(|state| state.checks.clone()).into_iter().map(|check| {
                let output =
                    check.latest.as_ref().map(|it| run.view().content().get_text(it.output));
                Ok(TriedCheck {
                    output: output.transpose()?.unwrap_or_default(),
                    terms: check.terms,
                    result: check.latest,
                })
            });
            checks.collect()
        });
        let id = run.view().id();
        run.abandon();
        drop(run);
        self.store()?.discard_run(id)?;
        tried
    }
}
