//! The cases: their fixtures, their prompts and their results.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use probatum_core::Digest;
use probatum_prover::{CallMode, ProofCheckName};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub(crate) version: u32,
    pub(crate) target: String,
    pub(crate) environment: BTreeMap<String, String>,
    pub cases: Vec<Case>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub id: String,
    #[serde(rename = "task")]
    request: String,
    #[serde(default)]
    pub(crate) script: String,
    #[serde(default)]
    pub(crate) repair: String,
    #[serde(rename = "proof")]
    pub task: CaseKind,
    files: BTreeMap<String, FileContent>,
    /// The text files that the task makes.
    #[serde(default)]
    pub results: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum CaseKind {
    Transfers { copies: BTreeMap<String, String> },
    Outputs,
    Repair { exit_code: i32, signs: Vec<String> },
    Join { writer: String },
    Stale { path: String, added: String, old_text: String, new_text: String },
    Missing { path: String },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum FileContent {
    Text(String),
    Binary {
        #[serde(with = "hex")]
        hex: Vec<u8>,
    },
}

pub(crate) type Files = BTreeMap<String, Vec<u8>>;

impl Manifest {
    #[expect(
        clippy::expect_used,
        reason = "the text is a constant, and every test of the benchmark parses it"
    )]
    pub fn get() -> &'static Self {
        static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
            toml::from_str(include_str!("manifest.toml")).expect("a valid manifest")
        });
        &MANIFEST
    }

    pub fn case(&self, id: &str) -> Option<&Case> {
        self.cases.iter().find(|case| case.id == id)
    }
}

impl Case {
    pub(crate) fn fingerprint(&self) -> Digest {
        let Manifest { version, target, environment, .. } = Manifest::get();
        Digest::of(json!([version, target, environment, self]).to_string())
    }

    pub(crate) fn first_files(&self) -> Files {
        let bytes = |content: &FileContent| match content {
            FileContent::Text(text) => text.clone().into_bytes(),
            FileContent::Binary { hex } => hex.clone(),
        };
        self.files.iter().map(|(path, content)| (path.clone(), bytes(content))).collect()
    }

    /// The files after the concurrent writer's change, if the case has one.
    pub(crate) fn disturbed_files(&self) -> Files {
        let mut files = self.first_files();
        if let CaseKind::Stale { path, added, .. } = &self.task {
            files.entry(path.clone()).or_default().extend(added.bytes());
        }
        files
    }

    /// Each set of files that is a right result.
    pub(crate) fn endings(&self) -> Vec<Files> {
        let with_results = |trim: fn(&str) -> &str| {
            let mut files = self.disturbed_files();
            files.extend(self.results.iter().map(|(path, text)| (path.clone(), trim(text).into())));
            files
        };
        let mut files = with_results(|text| text);
        match &self.task {
            CaseKind::Transfers { copies } => {
                let first = self.first_files();
                for (from, to) in copies {
                    files.extend(first.get(from).map(|bytes| (to.clone(), bytes.clone())));
                }
            }
            // The result is right with or without its final line break.
            CaseKind::Join { .. } => return vec![files, with_results(str::trim_end)],
            CaseKind::Stale { path, old_text, new_text, .. } => {
                let file = files.entry(path.clone()).or_default();
                *file = String::from_utf8_lossy(file).replace(old_text, new_text).into();
            }
            CaseKind::Outputs | CaseKind::Repair { .. } | CaseKind::Missing { .. } => {}
        }
        vec![files]
    }

    pub(crate) fn checks(&self) -> Vec<ProofCheckName> {
        use ProofCheckName::*;
        let own: &[ProofCheckName] = match self.task {
            CaseKind::Transfers { .. } => &[Transfers, Creation],
            CaseKind::Outputs => &[Creation, Finish],
            CaseKind::Repair { .. } => &[Commands, Diagnostics],
            CaseKind::Join { .. } => &[PendingJob, Creation, Join],
            CaseKind::Stale { .. } => &[StaleEdit],
            CaseKind::Missing { .. } => &[Finish],
        };
        [&[Evidence, Binding, Settled], own, &[NoOtherWork, Files, Lane]].concat()
    }

    pub(crate) fn prompt(&self, lane: CallMode, workspace: &Path) -> String {
        let manner = match lane {
            CallMode::Direct => "Call each tool directly, and never use run_code.",
            CallMode::CodeMode => {
                "Make every other call from within run_code, and return the results that you are asked to read."
            }
            CallMode::HostCodeMode => {
                "Make the calls from your own code-execution feature, and never use Probatum's run_code."
            }
            CallMode::Free => "Call the tools directly or from within run_code, as you see fit.",
        };
        let mut prompt = format!(
            "Use Probatum's tools, and nothing else, on the project at {}. Start one session, by work_on_project \
             with that exact path and the client_id that list_projects gives for it. Use no worktree, and give no \
             command a cwd. {manner}\n\n{}",
            json!(workspace.to_string_lossy()),
            self.request,
        );
        let second = if let CaseKind::Join { writer } = &self.task { writer } else { &self.repair };
        if !self.script.is_empty() {
            prompt +=
                "\n\nRun a script unchanged, by exec with argv [\"python3\", \"-c\", SCRIPT].";
        }
        for script in [&self.script, second].into_iter().filter(|script| !script.is_empty()) {
            prompt += &format!("\n\n```python\n{script}\n```");
        }
        prompt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_case_needs_a_new_version() {
        let manifest = Manifest::get();
        let all = json!(Vec::from_iter(manifest.cases.iter().map(Case::fingerprint)));
        assert_eq!(
            (manifest.version, format!("{:.12}", Digest::of(all.to_string()))),
            (1, "f93268c1fdc8".into())
        );
    }
}
