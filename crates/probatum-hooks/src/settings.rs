//! Puts the hooks into an agent's settings, and takes them out again. All else in the file stays as it was typed.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use probatum_core::Digest;
use probatum_runtime::{Failure, Project, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::agent::Moment;
use crate::{HookStatus, HookedAgent};

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Gemini lists and disables hooks by name.
pub(crate) const HOOK_NAME: &str = "probatum";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
}

pub struct SettingsFile {
    project: Project,
    pub(crate) agent: HookedAgent,
    pub(crate) scope: Scope,
    pub(crate) path: PathBuf,
}

/// One of Probatum's hooks, where a file has it.
pub(crate) struct InstalledHook {
    pub group: usize,
    pub position: usize,
    pub settings: Value,
    pub program: String,
}

/// Lets `uninstall` bring back the very bytes, as long as nobody else has changed the file.
#[derive(Serialize, Deserialize)]
struct InstallReceipt {
    before: Option<String>,
    after: Digest,
    made_directory: bool,
}

#[derive(Serialize)]
pub struct SettingsChange {
    path: PathBuf,
    installed: bool,
    changed: bool,
    status: HookStatus,
}

impl SettingsChange {
    pub fn in_words(&self) -> String {
        let done = match (self.installed, self.changed) {
            (true, true) => "Added the hooks to",
            (true, false) => "The hooks were already in",
            (false, true) => "Removed the hooks from",
            (false, false) => "There were no hooks of Probatum's in",
        };
        format!("{done} {}\n{}", text::path(&self.path), self.status.in_words())
    }
}

impl SettingsFile {
    pub fn of(project: &Project, agent: HookedAgent, scope: Scope) -> Result<Self, Failure> {
        let directory = match scope {
            Scope::Project => project.root.join(agent.directory_name()),
            Scope::User => agent.user_directory(&project.environment).ok_or_else(|| {
                Failure::usage(
                    "there is no home directory to find the agent's settings in; add --project",
                )
            })?,
        };
        Ok(Self { project: project.clone(), agent, scope, path: directory.join(agent.file_name()) })
    }

    pub fn install(&self) -> Result<SettingsChange, Failure> {
        if self.path.is_symlink() && !self.path.exists() {
            return Err(Failure::usage(format!(
                "{} is a link to nothing; mend or remove it",
                self.path.display()
            )));
        }
        let (before, command) = (read(&self.path)?, self.command()?);
        let is_current = |moment| {
            Ok::<_, Failure>(
                matches!(&self.hooks(moment)?[..], [only] if only.settings["command"] == *command),
            )
        };
        if Moment::ALL
            .into_iter()
            .map(is_current)
            .collect::<Result<Vec<_>, _>>()?
            .iter()
            .all(|it| *it)
        {
            return Ok(self.change(true, false));
        }
        let after = self.edited(before.as_deref(), |root| {
            self.remove_from(root);
            let hooks = root.object_value_or_create()?.object_value_or_create("hooks")?;
            Moment::ALL.into_iter().try_for_each(|moment| {
                hooks
                    .array_value_or_create(self.agent.event(moment))?
                    .append(self.group(moment, &command));
                Some(())
            })
        })?;
        let made_directory = !self.path.with_file_name("").exists();
        let earlier = self.receipt(before.as_deref());
        let receipt =
            earlier.unwrap_or(InstallReceipt { before, after: Digest::of(""), made_directory });
        let receipt = serde_json::to_vec(&InstallReceipt { after: Digest::of(&after), ..receipt });
        replace(&self.receipt_file()?, &receipt.map_err(io::Error::from)?)?;
        self.write(&after).map(|()| self.change(true, true))
    }

    pub fn uninstall(&self) -> Result<SettingsChange, Failure> {
        let hooks =
            Moment::ALL.into_iter().map(|it| self.hooks(it)).collect::<Result<Vec<_>, _>>()?;
        if hooks.iter().all(Vec::is_empty) {
            return Ok(self.change(false, false));
        }
        let now = read(&self.path)?;
        let earlier = match self.receipt(now.as_deref()) {
            Some(InstallReceipt { before: None, made_directory, .. }) => {
                fs::remove_file(&self.path)?;
                made_directory.then(|| fs::remove_dir(self.path.with_file_name("")));
                None
            }
            Some(InstallReceipt { before, .. }) => before,
            None => now,
        };
        // What was there before may have had the hooks of another install.
        if let Some(text) = earlier {
            self.write(&self.edited(Some(&text), |root| self.remove_from(root).or(Some(())))?)?;
        }
        fs::remove_file(self.receipt_file()?).ok();
        Ok(self.change(false, true))
    }

    fn change(&self, installed: bool, changed: bool) -> SettingsChange {
        let status = HookStatus::of(&self.project, self.agent);
        SettingsChange { path: self.path.clone(), installed, changed, status }
    }

    /// A project's settings are shared, so they name the program as everyone's `PATH` would, if this user's does.
    fn command(&self) -> Result<String, Failure> {
        let own = &self.project.environment.host.helper;
        let found = self.project.programs().find("probatum");
        let found = found.filter(|it| it.canonicalize().ok() == own.canonicalize().ok());
        let program = match found {
            Some(_) if self.scope == Scope::Project => "probatum".into(),
            // A package manager's link outlasts the version that it leads to.
            Some(found) => found,
            None => own.clone(),
        };
        let quoted = program.to_str().and_then(|it| shlex::try_quote(it).ok());
        let quoted = quoted
            .ok_or_else(|| Failure::usage("the path of this program is not text; move it"))?;
        Ok(format!("{quoted} hook run {}", self.agent.name()))
    }

    fn group(&self, moment: Moment, command: &str) -> CstInputValue {
        let text =
            |name: &str, value: &str| (name.to_owned(), CstInputValue::String(value.to_owned()));
        let timeout =
            ("timeout".to_owned(), CstInputValue::Number(self.agent.timeout(moment).to_string()));
        let name = (self.agent == HookedAgent::Gemini).then(|| text("name", HOOK_NAME));
        let hook =
            name.into_iter().chain([text("type", "command"), text("command", command), timeout]);
        let hooks = CstInputValue::Array(vec![CstInputValue::Object(hook.collect())]);
        CstInputValue::Object(vec![("hooks".to_owned(), hooks)])
    }

    /// The program that a hook starts, if the hook is Probatum's.
    fn program_of(&self, hook: &Value) -> Option<String> {
        match &shlex::split(hook["command"].as_str()?)?[..] {
            [program, rest @ ..] if rest == ["hook", "run", self.agent.name()] => {
                Some(program.clone()).filter(|it| {
                    it.contains("probatum") || Path::new(it) == self.project.environment.host.helper
                })
            }
            _ => None,
        }
    }

    pub(crate) fn hooks(&self, moment: Moment) -> Result<Vec<InstalledHook>, Failure> {
        let (settings, mut found) = (load(&self.path, self.agent)?, Vec::new());
        let groups = settings["hooks"][self.agent.event(moment)].as_array().into_iter().flatten();
        for (group, entry) in groups.enumerate() {
            for (position, hook) in entry["hooks"].as_array().into_iter().flatten().enumerate() {
                let settings = hook.clone();
                found.extend(self.program_of(hook).map(|program| InstalledHook {
                    group,
                    position,
                    settings,
                    program,
                }));
            }
        }
        Ok(found)
    }

    /// Also removes each group, event and `hooks` that this leaves empty.
    fn remove_from(&self, root: &CstRootNode) -> Option<()> {
        let (holder, mut has_removed) = (root.object_value()?.get("hooks")?, false);
        let is_own =
            |hook: &CstNode| hook.to_serde_value().is_some_and(|it| self.program_of(&it).is_some());
        for event in holder.object_value()?.properties() {
            let Some(groups) = event.array_value() else { continue };
            for group in groups.elements() {
                let hooks = group.as_object().and_then(|it| it.array_value("hooks"));
                let (own, others): (Vec<_>, Vec<_>) =
                    hooks.iter().flat_map(|it| it.elements()).partition(is_own);
                match (own.is_empty(), others.is_empty()) {
                    (true, _) => continue,
                    (false, false) => own.into_iter().for_each(CstNode::remove),
                    (false, true) if groups.elements().len() > 1 => group.remove(),
                    (false, true) => event.clone().remove(),
                }
                has_removed = true;
            }
        }
        (has_removed && holder.object_value()?.properties().is_empty()).then(|| holder.remove())
    }

    /// `edit` gives `None` where the settings have another shape than the agent's own.
    fn edited(
        &self,
        text: Option<&str>,
        edit: impl FnOnce(&CstRootNode) -> Option<()>,
    ) -> Result<String, Failure> {
        let text = text.unwrap_or("{}\n");
        let root = parse(&self.path, text, self.agent)?;
        edit(&root).ok_or_else(|| {
            let path = self.path.display();
            Failure::usage(format!(
                "{path} must be an object, with an object of lists under `hooks`; mend it first"
            ))
        })?;
        Ok(format!(
            "{}{root}",
            if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" }
        ))
    }

    fn write(&self, text: &str) -> Result<(), Failure> {
        let failed =
            |error| Failure::usage(format!("cannot write {}: {error}", self.path.display()));
        replace(&self.path, text.as_bytes()).map_err(failed)
    }

    fn receipt_file(&self) -> Result<PathBuf, Failure> {
        let name = Digest::of(self.path.as_os_str().as_encoded_bytes());
        Ok(self.project.prepare_state_directory()?.join(format!("hooks/installs/{name:.32}.json")))
    }

    /// The receipt of the install that left the file as `text`.
    fn receipt(&self, text: Option<&str>) -> Option<InstallReceipt> {
        let receipt: InstallReceipt =
            serde_json::from_slice(&fs::read(self.receipt_file().ok()?).ok()?).ok()?;
        (receipt.after == Digest::of(text?)).then_some(receipt)
    }
}

pub(crate) fn read(path: &Path) -> Result<Option<String>, Failure> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Failure::usage(format!("cannot read {}: {error}", path.display()))),
    }
}

/// `Null` where there is no file.
pub(crate) fn load(path: &Path, agent: HookedAgent) -> Result<Value, Failure> {
    let root = read(path)?.map(|text| parse(path, &text, agent)).transpose()?;
    Ok(root.and_then(|it| it.to_serde_value()).unwrap_or_default())
}

/// As strictly as the agent does, which would ignore a file that it cannot parse.
fn parse(path: &Path, text: &str, agent: HookedAgent) -> Result<CstRootNode, Failure> {
    let options = ParseOptions {
        allow_comments: agent == HookedAgent::Gemini,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text.trim_start_matches(BYTE_ORDER_MARK), &options).map_err(|error| {
        Failure::usage(format!("{} does not parse: {error}; mend it first", path.display()))
    })
}

/// Replaces a file all at once. A link to it and its mode stay.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    fs::create_dir_all(path.with_file_name(""))?;
    let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(content)?;
    if let Ok(found) = path.metadata() {
        if found.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        file.as_file().set_permissions(found.permissions())?;
    }
    Ok(file.persist(path).map(drop)?)
}
