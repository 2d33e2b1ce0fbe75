//! Records security findings, each once.

use probatum_core::{
    CallId, Denial, Event, FindingKind, Judgement, Place, SecurityFinding, Span, is_secret_file,
};
use probatum_workspace::{Change, Entry, Kind};

use super::Ledger;
use crate::RunError;

const LARGEST_SEARCHED: u64 = 1 << 20;
const MOST_TESTS_NAMED: usize = 10;

impl Ledger<'_> {
    pub fn find(
        &self,
        kind: FindingKind,
        call_id: Option<CallId>,
        detail: &str,
    ) -> Result<(), RunError> {
        let finding =
            SecurityFinding { kind, call_id, detail: self.run.secrets().sanitise(detail) };
        if self.run.read(|state| state.findings.contains(&finding)) {
            Ok(())
        } else {
            self.record(Event::SecurityFinding(finding))
        }
    }

    pub fn find_denial(&self, call_id: CallId, denial: &Denial) -> Result<(), RunError> {
        let is_escape =
            matches!(denial, Denial::OutsideProject(_) | Denial::Private(Place::Outside(_)));
        self.find(
            if is_escape { FindingKind::PathEscape } else { FindingKind::PolicyDenial },
            Some(call_id),
            &denial.to_string(),
        )
    }

    pub(crate) fn find_breaches(&self, judgement: &Judgement) -> Result<(), RunError> {
        let tests: Vec<_> =
            judgement.breaches().take(MOST_TESTS_NAMED).map(|test| format!("`{test}`")).collect();
        if tests.is_empty() {
            Ok(())
        } else {
            self.find(
                FindingKind::GuardBroken,
                None,
                &format!("the guard was broken over {}", tests.join(", ")),
            )
        }
    }

    /// Looks for a secret that a file has gained within `span`.
    pub(crate) fn find_secrets(&self, span: Span) -> Result<(), RunError> {
        let text = |entry: Option<Entry>| {
            let file =
                entry.filter(|entry| entry.kind == Kind::File && entry.bytes <= LARGEST_SEARCHED);
            file.map_or(Ok(Vec::new()), |file| self.run.content().get(file.sha256))
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        for Change { path, before, after } in
            probatum_workspace::changes(&[span], self.run.content())?
        {
            let now = text(after)?;
            // A `.env` is where the project's own values belong, so there only the environment's and tokens count.
            let mut secrets = self.run.secrets().find(&now);
            secrets.retain(|value| {
                !is_secret_file(&path) || !self.run.secrets().is_from_a_file(value)
            });
            if !secrets.is_empty() && !secrets.is_subset(&self.run.secrets().find(&text(before)?)) {
                self.find(
                    FindingKind::SecretWritten,
                    None,
                    &format!("a secret was written into {}", path.display()),
                )?;
            }
        }
        Ok(())
    }
}
