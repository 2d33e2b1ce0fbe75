//! What approving a call would mean, in words for a person.

use probatum_core::{Backend, Effect, EffectKind, Grant, Place, Rule};

use crate::CallToApprove;

pub struct RiskDescription {
    pub places: String,
    pub danger: String,
    /// What "for this run" would cover. Empty where that would be no more than once.
    pub scope: String,
    /// What "for this project" would keep. Empty where there is nothing to keep.
    pub lasting: String,
}

impl RiskDescription {
    pub(crate) fn of(approval: &CallToApprove<'_>, rules: &[Rule], backend: Backend) -> Self {
        let (mut places, mut dangers, mut scopes): (Vec<_>, Vec<_>, Vec<_>) =
            approval.effects.iter().filter_map(|effect| describe(effect, backend)).collect();
        places.dedup();
        dangers.dedup();
        scopes.dedup();
        let mut danger = dangers.join("; ");
        if let Some(checks) = approval.checks {
            danger += &format!("; first it runs the project's checks: {}", checks.target);
            scopes.push("the checks");
        }
        let has_grants = approval.effects.iter().any(|effect| matches!(effect, Effect::Use(_)));
        let lasting =
            rules.iter().map(Rule::to_string).chain(has_grants.then(|| "this access".into()));
        Self {
            places: places.join(", "),
            danger,
            scope: scopes.join(", and "),
            lasting: Vec::from_iter(lasting).join(", "),
        }
    }
}

fn describe(effect: &Effect, backend: Backend) -> Option<(String, &'static str, &'static str)> {
    Some(match effect {
        Effect::Read(_) | Effect::Supervise | Effect::Wrap => return None,
        Effect::Inspect { .. } => (
            "the project".to_owned(),
            "runs a command that can only read, and that a deny rule might cover",
            "",
        ),
        Effect::AcceptPlan => {
            ("the project".to_owned(), "ends the planning, and lets the work begin", "")
        }
        Effect::Write(place @ Place::Inside(_)) => {
            (place.to_string(), "changes files in the project", "all edits in the project")
        }
        Effect::Write(place) => (
            place.to_string(),
            "changes a file OUTSIDE the project, which no snapshot covers",
            "these files",
        ),
        Effect::Feed(_) => {
            ("a running job".to_owned(), "the job may run this input as commands", "this input")
        }
        Effect::Use(grant) => {
            let danger = match grant {
                Grant::Writable(_) => {
                    "lets it read and change files OUTSIDE the project, which no undo covers"
                }
                Grant::Readable(_) => {
                    "lets it read that path, whose content the model may then see"
                }
                Grant::Port(_) => "lets it use whatever listens on this port of your machine",
                Grant::Host(host) if host.is_private() => {
                    "lets it reach your machine or a PRIVATE network"
                }
                Grant::Host(_) => "lets it reach this host, and send data there",
            };
            (grant.to_string(), danger, "this access, for every command")
        }
        Effect::Fetch(destination) => (
            destination.host(),
            "sends this URL to the host, and shows its page to the model",
            "this host",
        ),
        Effect::Declared { tool, kind } => {
            let danger = match kind {
                EffectKind::Read => return None,
                EffectKind::Write => "changes files in the project",
                EffectKind::Process => "runs commands",
                EffectKind::Network => "uses the network",
                EffectKind::External => "is EXTERNAL: it sends data out, or cannot be undone",
            };
            (format!("the tool {tool}"), danger, "every call of this tool")
        }
        Effect::Start { cwd, network, .. } => {
            let danger = match (backend, network) {
                (Backend::None, _) => "runs a command with NO sandbox",
                (_, true) => {
                    "runs a command in the sandbox, WITH the network: it can change the project and send data out"
                }
                (_, false) => "runs a command in the sandbox, offline: it can change the project",
            };
            let is_root = cwd.path().as_os_str().is_empty();
            let place = if is_root { "the project's root".to_owned() } else { cwd.to_string() };
            (place, danger, "this exact command")
        }
    })
}
