//! What a run is asked to do and to hold to, and the form that this has in the record.

use std::env::consts::{ARCH, OS};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_core::{
    Check, CheckTerms, Command, Driver, Grants, GuardSettings, Image, Isolation, Limits, Policy,
    Profile, RecordedGrants, RecordedTerms, ResourceLimits, Secrets, Waiver,
};
use probatum_exec::Confinement;

use crate::launcher::DeniedPaths;
use crate::{GrantRules, RunView};

pub struct Terms {
    pub prompt: String,
    /// What the user sends with the prompt or, on a resume, with the message.
    pub images: Vec<Image>,
    /// The resolved config, kept so that the run can be continued under it.
    pub config: String,
    pub driver: Driver,
    /// A person reads each answer as it comes.
    pub in_chat: bool,
    pub policy: Policy,
    pub limits: Limits,
    pub profile: Profile,
    pub checks: Vec<Check>,
    pub outputs: Vec<String>,
    pub guard: GuardSettings,
    pub waivers: Vec<Waiver>,
    /// The MCP servers that run outside the sandbox.
    pub unconfined_servers: Vec<String>,
    pub grants: Grants,
    /// Without them, a person cannot be asked for more.
    pub grant_rules: Option<Arc<dyn GrantRules>>,
    /// The programs and files that the user's checks and tools name.
    pub named_paths: Vec<PathBuf>,
    pub resources: ResourceLimits,
    pub secrets: Secrets,
    /// Variables that commands do not get, although their names do not give them away.
    pub withheld: Vec<String>,
    /// Where the run's temporary directory goes.
    pub temp_root: PathBuf,
    /// Git's global excludes file.
    pub user_ignores: Option<PathBuf>,
}

impl Terms {
    /// For a command that lives beside the run's jobs, with the paths that the rules deny now.
    pub fn confinement(&self, temp: &Path) -> Confinement {
        let mut confinement = self.confinement_before_rules(temp);
        DeniedPaths::new(&self.policy, &[]).add_to(&mut confinement);
        confinement
    }

    pub(crate) fn confinement_before_rules(&self, temp: &Path) -> Confinement {
        Confinement {
            is_frozen: self.policy.permissions.read_only,
            read_only: self.policy.protected.clone(),
            hidden: self.policy.private.clone(),
            withheld: self.withheld.clone(),
            grants: self.grants.clone(),
            named: self.named_paths.clone(),
            limits: self.resources,
            ..Confinement::new(&self.policy.project, temp)
        }
    }

    pub(crate) fn to_recorded(
        &self,
        run: &RunView,
        isolation: &Isolation,
    ) -> io::Result<Box<RecordedTerms>> {
        let (terms, content) = (self, run.content());
        let sanitise = |text: &str| terms.secrets.sanitise(text);
        let check = |check: &Check| CheckTerms {
            name: sanitise(&check.name),
            command: sanitise(&Command::Argv(check.command.clone()).to_string()),
            cwd: sanitise(&check.cwd.to_string_lossy()),
            timeout_ms: check.timeout_ms,
            junit: check.junit.as_deref().map(sanitise),
            origin: check.origin,
            min_tests: check.min_tests,
            hidden: check.hidden.iter().map(|glob| sanitise(glob)).collect(),
        };
        Ok(Box::new(RecordedTerms {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            platform: format!("{OS}-{ARCH}"),
            project: sanitise(&terms.policy.project.to_string_lossy()),
            project_identity: Some(run.workspace.identity()?),
            worktree: terms.policy.worktree.as_ref().map(|worktree| worktree.terms(&terms.secrets)),
            prompt: content.put(terms.secrets.mask(&terms.prompt).as_bytes())?,
            images: terms
                .images
                .iter()
                .map(|image| image.store(content))
                .collect::<Result<_, _>>()?,
            config: content.put(terms.config.as_bytes())?,
            driver: terms.driver.clone(),
            mode: terms.policy.permissions.mode,
            network: terms.policy.permissions.network,
            read_only: terms.policy.permissions.read_only,
            profile: terms.profile,
            limits: terms.limits,
            sandbox: isolation.clone(),
            grants: RecordedGrants::of(&terms.grants, &terms.secrets),
            checks: terms.checks.iter().map(check).collect(),
            outputs: terms.outputs.clone(),
            require_test: terms.guard.require_test,
            verdict_rules: probatum_core::VerdictRules::Graded,
            guard: terms.guard.patterns.iter().map(|pattern| sanitise(pattern)).collect(),
            waivers: terms.waivers.clone(),
            unconfined_servers: terms.unconfined_servers.clone(),
        }))
    }
}
