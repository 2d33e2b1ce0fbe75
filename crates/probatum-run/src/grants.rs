//! What a run may do: by its terms, and by what a person has said since.

use std::borrow::Cow;
use std::io;
use std::time::Duration;

use probatum_core::{
    ApprovalQuestion, CallId, Decision, Effect, Grant, Grants, HostPattern, Mode, RecordedGrants,
    Rule,
};

use crate::RunView;

/// What only the runtime knows of grants.
pub trait GrantRules: Send + Sync {
    /// The grant with its path made real, or why nobody may give it.
    fn resolve(&self, asked: Grant) -> Result<Grant, String>;

    /// Gives the project's later runs these too.
    fn remember(&self, question: &ApprovalQuestion) -> io::Result<()>;

    /// The allow rules that the person keeps for the project, as they are now.
    fn lasting_rules(&self) -> Vec<Rule>;

    /// The hosts that the package managers in `command` are set to use.
    fn package_hosts(&self, command: &str) -> Vec<HostPattern>;

    /// How long a person has to grant what a command lacked, before the run goes on without that.
    fn offer_time_limit(&self) -> Duration;
}

impl RunView {
    /// Those of every job, and with `call` also those that a person has given that call alone.
    pub fn grants(&self, call: Option<CallId>) -> Grants {
        let mut grants = self.terms.grants.clone();
        self.read(|state| {
            let of_call = call.and_then(|call| state.calls.open.get(&call)).map(|it| &it.granted);
            grants.extend(
                of_call
                    .into_iter()
                    .chain([&state.calls.granted_for_run])
                    .flat_map(RecordedGrants::iter),
            );
        });
        // A resume can take the network away from a run that was granted a host.
        if self.policy().permissions.network == probatum_core::Network::Deny {
            grants.hosts.clone_from(&self.terms.grants.hosts);
        }
        grants
    }

    /// `asked` as a person could be asked for it, or why they cannot be.
    pub fn resolve_grant(&self, asked: Grant) -> Result<Grant, String> {
        let rules = self.terms.grant_rules.as_ref().ok_or("nothing can be granted in this run")?;
        let grant = rules.resolve(asked)?;
        // A resumed run knows its grants from the record alone.
        let recorded = RecordedGrants::of(&Grants::from_iter([grant.clone()]), self.secrets());
        if recorded.iter().eq([grant.clone()]) {
            Ok(grant)
        } else {
            Err("its name holds a secret".to_owned())
        }
    }

    pub fn offer_time_limit(&self) -> Duration {
        self.terms.grant_rules.as_ref().map(|rules| rules.offer_time_limit()).unwrap_or_default()
    }

    pub fn remember(&self, question: &ApprovalQuestion) -> io::Result<()> {
        self.terms.grant_rules.iter().try_for_each(|rules| rules.remember(question))
    }

    pub fn mode(&self) -> Mode {
        self.read(|state| state.changed_mode).unwrap_or(self.policy().permissions.mode)
    }

    /// Policy's decision, in the present mode and with the person's lasting rules.
    pub fn decide(&self, tool: &str, effects: &[Effect]) -> Decision {
        let mut policy = Cow::Borrowed(self.policy());
        if self.mode() != policy.permissions.mode {
            policy.to_mut().permissions.mode = self.mode();
        }
        match (policy.decide(tool, effects), &self.terms.grant_rules) {
            (Decision::Ask, Some(rules)) => {
                policy.to_mut().permissions.allow.extend(rules.lasting_rules());
                policy.decide(tool, effects)
            }
            (decision, _) => decision,
        }
    }
}
