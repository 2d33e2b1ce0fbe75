//! Decides whether a call's effects may happen.

mod command_kinds;
mod rule;
mod shell;

use std::path::{Component, Path, PathBuf};

use rule::RuleMatch;
pub use rule::{InvalidRule, Rule};
use shell::{Redirect, Script};
pub use shell::{SimpleCommand, simple_commands};

use crate::{
    Command, Destination, Effect, EffectKind, Grant, Mode, Network, Permissions, Place, Worktree,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    Allow,
    Ask,
    Deny(Denial),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Denial {
    #[error("the rule `{0}` denies it")]
    Rule(String),
    #[error("{0} is outside the project (permissions.workspaceOnly)")]
    OutsideProject(Place),
    #[error(
        "{0} is protected: no tool may change git's own files, Probatum's config or a program that it names"
    )]
    Protected(Place),
    #[error(
        "{0} is private: it holds credentials, Probatum's own state, or a checkout that is not this run's"
    )]
    Private(Place),
    #[error("the network is denied (permissions.network)")]
    Network,
    #[error("the run is read-only (--read-only)")]
    ReadOnly,
}

/// The user's permissions, applied to one project.
#[derive(Debug, Clone)]
pub struct Policy {
    pub permissions: Permissions,
    pub project: PathBuf,
    /// Where the project is a copy. A rule that names the original's file covers the copy's too.
    pub worktree: Option<Worktree>,
    /// Where the project lies in the directory that the rules were written for. Mostly it is that directory.
    pub subfolder: PathBuf,
    /// Absolute paths that nothing may read or write.
    pub private: Vec<PathBuf>,
    /// Absolute paths that nothing may write.
    pub protected: Vec<PathBuf>,
}

impl Policy {
    /// The strictest decision over all of a call's effects.
    pub fn decide(&self, tool: &str, effects: &[Effect]) -> Decision {
        if let Some(rule) = self.permissions.deny.iter().find(|rule| rule.covers_tool(tool)) {
            return denied_by(rule);
        }
        let by_name = self.permissions.allow.iter().any(|rule| rule.covers_tool(tool));
        let decide = |effect: &Effect| match self.decide_effect(effect) {
            Decision::Ask if by_name && !effect.widens_the_sandbox() => Decision::Allow,
            decision => decision,
        };
        strictest(effects.iter().map(decide))
    }

    /// Whether a listing, a search or a diff may show this place.
    pub fn may_read(&self, place: &Place) -> bool {
        self.forbid(place, false).is_none()
    }

    /// Whether [`Self::may_read`] holds for every place in the project, so that a search need not ask of each.
    pub fn may_read_all_inside(&self) -> bool {
        let overlaps =
            |root: &PathBuf| root.starts_with(&self.project) || self.project.starts_with(root);
        !self.has_denied_reads() && !self.private.iter().any(overlaps)
    }

    /// Whether a deny rule keeps this place from being read.
    pub fn denies_reading(&self, place: &Place) -> bool {
        matches!(self.forbid(place, false), Some(Denial::Rule(_)))
    }

    /// Whether a place is to stay unread wherever it lies, and not merely for lying outside the project.
    pub fn conceals(&self, place: &Place) -> bool {
        matches!(self.forbid(place, false), Some(Denial::Rule(_) | Denial::Private(_)))
    }

    pub fn denies_every_command(&self) -> bool {
        self.permissions.deny.iter().any(Rule::covers_every_command)
    }

    /// Whether an allow rule names this very file, and so lets the secrets in it be seen.
    pub fn reveals(&self, place: &Place) -> bool {
        let directory = Place::Inside(place.path().parent().unwrap_or(place.path()).to_owned());
        let names = |rule: &Rule| {
            rule.reveals_secrets() && self.covers(rule, place) && !self.covers(rule, &directory)
        };
        self.permissions.allow.iter().any(names) && self.may_read(place)
    }

    /// The directories or files at which the absolute deny rules start.
    pub fn denied_roots(&self) -> impl Iterator<Item = PathBuf> {
        self.permissions.deny.iter().filter_map(Rule::absolute_root)
    }

    pub fn has_denied_reads(&self) -> bool {
        self.permissions.deny.iter().any(Rule::is_about_reads)
    }

    pub fn has_denied_writes(&self) -> bool {
        self.permissions.deny.iter().any(Rule::is_about_writes)
    }

    /// Whether a deny rule keeps this place from being written.
    pub fn denies_writing(&self, place: &Place) -> bool {
        matches!(self.forbid(place, true), Some(Denial::Rule(_)))
    }

    /// The directory that the rules were written for.
    pub fn root(&self) -> PathBuf {
        let project = self.in_original(&self.project);
        project.ancestors().nth(self.subfolder.iter().count()).unwrap_or(&project).to_owned()
    }

    /// Whether a fetch may reach a private address: an allow rule names this very host, or `hosts` this very address.
    pub fn names_host(&self, destination: &Destination) -> bool {
        let Permissions { allow, hosts, .. } = &self.permissions;
        let is_spelt_out = |own: Vec<_>| destination.forbidden_address(&own, hosts).is_none();
        allow.iter().any(|rule| rule.is_one_host() && rule.covers_host(destination))
            || destination.fixed_addresses().is_some_and(is_spelt_out)
    }

    pub fn has_denied_paths(&self) -> bool {
        self.permissions.has_denied_paths()
    }

    fn decide_effect(&self, effect: &Effect) -> Decision {
        match effect {
            Effect::Read(place) => {
                self.forbid(place, false).map_or(Decision::Allow, Decision::Deny)
            }
            Effect::Write(_) | Effect::Wrap if self.permissions.read_only => {
                Decision::Deny(Denial::ReadOnly)
            }
            Effect::Write(place) => self.decide_write(place),
            Effect::Start { command, cwd, network } => strictest([
                self.decide_effect(&Effect::Read(cwd.clone())),
                self.decide_command(command, cwd),
                if *network { self.decide_network() } else { Decision::Allow },
            ]),
            Effect::Inspect { command, cwd } => strictest([
                self.decide_effect(&Effect::Read(cwd.clone())),
                self.apply_deny_rules(&Script::of(command).with_indirect_commands(), cwd),
            ]),
            Effect::AcceptPlan => Decision::Ask,
            Effect::Feed(_) => allow_if(self.allows_every_command()),
            Effect::Supervise | Effect::Wrap => Decision::Allow,
            Effect::Fetch(destination) => self.decide_fetch(destination),
            Effect::Use(Grant::Host(_)) => self.decide_network(),
            Effect::Use(Grant::Writable(_)) if self.permissions.read_only => {
                Decision::Deny(Denial::ReadOnly)
            }
            Effect::Use(_) => Decision::Ask,
            Effect::Declared { kind, .. } => self.decide_declared(*kind),
        }
    }

    fn decide_network(&self) -> Decision {
        match self.permissions.network {
            Network::Allow => Decision::Allow,
            Network::Ask => Decision::Ask,
            Network::Deny => Decision::Deny(Denial::Network),
        }
    }

    fn decide_fetch(&self, destination: &Destination) -> Decision {
        let covers = |rule: &Rule| rule.covers_host(destination);
        match (self.permissions.deny.iter().find(|rule| covers(rule)), self.decide_network()) {
            (Some(rule), _) => denied_by(rule),
            _ if self.permissions.hosts.iter().any(|host| host.covers(destination)) => {
                Decision::Allow
            }
            (None, Decision::Ask) => allow_if(self.permissions.allow.iter().any(covers)),
            (None, decision) => decision,
        }
    }

    /// Which files such a tool touches is not known, so it is judged as touching the whole project.
    fn decide_declared(&self, kind: EffectKind) -> Decision {
        let project = Place::Inside(PathBuf::new());
        match kind {
            EffectKind::Read => self.decide_effect(&Effect::Read(project)),
            EffectKind::Write => self.decide_effect(&Effect::Write(project)),
            EffectKind::Process => {
                let rule = self.permissions.deny.iter().find(|rule| rule.covers_every_command());
                rule.map_or(allow_if(self.allows_every_command()), denied_by)
            }
            EffectKind::Network => self.decide_network(),
            EffectKind::External if self.permissions.read_only => Decision::Deny(Denial::ReadOnly),
            EffectKind::External => Decision::Ask,
        }
    }

    fn decide_write(&self, place: &Place) -> Decision {
        if let Some(denial) = self.forbid(place, true) {
            return Decision::Deny(denial);
        }
        let needed = if matches!(place, Place::Inside(_)) { Mode::Assisted } else { Mode::Full };
        let by_mode = self.permissions.mode == Mode::Full || self.permissions.mode == needed;
        let by_rule = |rule: &Rule| {
            rule.is_about_writes()
                && self.covers(rule, place)
                && (needed == Mode::Assisted || rule.is_absolute())
        };
        allow_if(by_mode || self.permissions.allow.iter().any(by_rule))
    }

    fn forbid(&self, place: &Place, writing: bool) -> Option<Denial> {
        let absolute = self.project.join(place.path());
        let under = |roots: &[PathBuf]| roots.iter().any(|root| absolute.starts_with(root));
        // An edit shows and matches a file's text, so what cannot be read cannot be written either.
        let applies = |rule: &&Rule| {
            // A subfolder's own rules are among those that deny.
            (writing || rule.is_about_reads())
                && (self.covers(rule, place) || rule.covers_path(place.path()))
        };
        if let Some(rule) = self.permissions.deny.iter().find(applies) {
            Some(Denial::Rule(rule.to_string()))
        } else if under(&self.private) {
            Some(Denial::Private(place.clone()))
        } else if matches!(place, Place::Outside(_)) && !self.permissions.outside_project {
            Some(Denial::OutsideProject(place.clone()))
        } else if writing
            && (under(&self.protected)
                || place.path().iter().any(|name| name.eq_ignore_ascii_case(".git")))
        {
            Some(Denial::Protected(place.clone()))
        } else {
            None
        }
    }

    fn covers(&self, rule: &Rule, place: &Place) -> bool {
        if rule.is_absolute() {
            let path = self.project.join(place.path());
            rule.covers_path(&path) || rule.covers_path(&self.in_original(&path))
        } else {
            let path = self.in_original(&self.subfolder.join(place.path()));
            rule.covers_path(path.strip_prefix(self.root()).unwrap_or(&path))
        }
    }

    fn in_original(&self, path: &Path) -> PathBuf {
        self.worktree.as_ref().map_or_else(|| path.to_owned(), |it| it.in_original(path))
    }

    fn allows_every_command(&self) -> bool {
        self.permissions.mode == Mode::Full
            || self.permissions.allow.iter().any(Rule::covers_every_command)
    }

    fn decide_command(&self, command: &Command, cwd: &Place) -> Decision {
        let Permissions { allow, deny, .. } = &self.permissions;
        if deny.is_empty() && self.allows_every_command() {
            return Decision::Allow;
        }
        let script = Script::of(command);
        let is_allowed =
            |words: &Vec<_>| allow.iter().any(|rule| rule.match_command(words) == RuleMatch::Yes);
        let allowed = self.allows_every_command()
            || script.is_plain() && script.commands.iter().all(is_allowed);
        strictest([allow_if(allowed), self.apply_deny_rules(&script.with_indirect_commands(), cwd)])
    }

    /// A rule that matches denies. One that might match asks, in every mode.
    fn apply_deny_rules(&self, script: &Script, cwd: &Place) -> Decision {
        let rules = || self.permissions.deny.iter().filter(|rule| rule.is_about_commands());
        let by_command = rules().map(|rule| {
            match script.commands.iter().map(|words| rule.match_command(words)).max() {
                _ if rule.covers_every_command() => denied_by(rule),
                Some(RuleMatch::Yes) => denied_by(rule),
                found => allow_if(found != Some(RuleMatch::Maybe)),
            }
        });
        let effects = script.redirects.iter().filter_map(|redirect| redirect_effect(redirect, cwd));
        let by_redirect = effects
            .map(|effect| self.decide_effect(&effect))
            .filter(|decision| matches!(decision, Decision::Deny(Denial::Rule(_))));
        let might_hide_a_match =
            script.broken && (self.has_denied_paths() || rules().next().is_some());
        strictest(by_command.chain(by_redirect).chain([allow_if(!might_hide_a_match)]))
    }
}

/// The file that a redirect names, where that is plain from its text.
fn redirect_effect(redirect: &Redirect, cwd: &Place) -> Option<Effect> {
    let path = Path::new(redirect.target.literal()?);
    let below: Option<PathBuf> = path
        .components()
        .filter(|part| *part != Component::CurDir)
        .map(|part| matches!(part, Component::Normal(_)).then_some(part))
        .collect();
    let place = cwd.join(below?);
    Some(if redirect.writes { Effect::Write(place) } else { Effect::Read(place) })
}

fn strictest(decisions: impl IntoIterator<Item = Decision>) -> Decision {
    decisions.into_iter().max().unwrap_or(Decision::Allow)
}

fn allow_if(allowed: bool) -> Decision {
    if allowed { Decision::Allow } else { Decision::Ask }
}

fn denied_by(rule: &Rule) -> Decision {
    Decision::Deny(Denial::Rule(rule.to_string()))
}
