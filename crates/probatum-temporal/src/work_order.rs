//! All that a worker must know of an evaluation. It needs no file of the submitter's machine.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use probatum_config::Config;
use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Digest, TreeId};
use probatum_eval::{Dataset, EvalError, Slot};
use serde::{Deserialize, Serialize};
use tar::HeaderMode;

use crate::results::EvaluationId;
use crate::shared_store::{SharedStore, digest_of};
use crate::{ClusterError, Result, archive};

/// What a fixture's directory is called in its archive.
pub(crate) const FIXTURE: &str = "fixture";

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkOrder {
    pub evaluation: EvaluationId,
    pub brief: EvaluationSpec,
    /// The hashes of the attachments: archives of the scripts and skills that the evaluation uses.
    pub parcels: Vec<Digest>,
    /// One for each scenario.
    pub fixtures: Vec<PackedFixture>,
    pub max_cost_usd: Option<f64>,
    /// The slots that were empty when the order was submitted. An activity names one by its position.
    pub todo: Vec<Slot>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EvaluationSpec {
    pub config: Config,
    pub agent_command: Option<Vec<String>>,
    pub scenarios: Vec<Scenario>,
    /// The models are script files, which must be sent to the workers too.
    pub is_scripted: bool,
    /// The submitter's files with the answers, which a worker on its machine or its mount could read.
    pub hidden: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PackedFixture {
    pub archive: Digest,
    pub tree: TreeId,
    pub dirty: Result<Vec<PathBuf>, String>,
}

impl EvaluationSpec {
    /// Replaces each path of a script or a skill by `HASH/NAME`, and returns the hashes with the paths as they were.
    pub(crate) fn make_portable(&mut self, scratch: &Path) -> Result<BTreeMap<Digest, PathBuf>> {
        self.config.files.clear();
        for scenario in &mut self.scenarios {
            scenario.fixture = scenario.fixture.file_name().unwrap_or(FIXTURE.as_ref()).into();
        }
        let mut known = BTreeMap::<PathBuf, Digest>::new();
        self.replace_paths(|path| {
            let named = |error| ClusterError::Refused(format!("{}: {error}", path.display()));
            let real = path.canonicalize().map_err(named)?;
            let digest = match known.get(&real) {
                Some(digest) => *digest,
                None => digest_of(&mut pack_attachment(&real, scratch).map_err(named)?)?,
            };
            let portable = Path::new(&digest.to_string()).join(name_of(&real));
            known.insert(real, digest);
            Ok(portable)
        })?;
        Ok(known.into_iter().map(|(path, digest)| (digest, path)).collect())
    }

    /// Reverses [`Self::make_portable`], on a worker that has unpacked each attachment under its hash in `attachments`.
    pub(crate) fn resolve_paths(&mut self, attachments: &Path) -> Result {
        self.config.files.clear();
        self.config.worktree = None;
        self.replace_paths(|path| {
            let real = attachments.join(path).canonicalize().ok();
            real.filter(|real| real.starts_with(attachments)).ok_or_else(|| {
                ClusterError::Refused(format!("{} is not among the order's files", path.display()))
            })
        })
    }

    fn replace_paths(&mut self, mut replace: impl FnMut(&Path) -> Result<PathBuf>) -> Result {
        let (mut models, mut paths) = (Vec::new(), Vec::new());
        models.extend(self.config.provider.iter_mut().flat_map(|provider| &mut provider.model));
        for agent in self.config.team.agents_mut() {
            models.extend(&mut agent.model);
            paths.extend(agent.skills.iter_mut().map(|skill| &mut skill.folder));
        }
        paths.extend(self.scenarios.iter_mut().flat_map(|scenario| &mut scenario.script));
        for path in paths {
            *path = replace(path)?;
        }
        for script in models.into_iter().filter(|_| self.is_scripted) {
            *script = replace(script.as_ref())?.display().to_string();
        }
        Ok(())
    }
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn pack_attachment(path: &Path, scratch: &Path) -> std::io::Result<File> {
    archive::pack(path, name_of(path), HeaderMode::Deterministic, scratch)
}

pub(crate) fn upload_attachments(
    attachments: &BTreeMap<Digest, PathBuf>,
    shared: &SharedStore,
    scratch: &Path,
) -> Result<Vec<Digest>> {
    attachments.values().map(|path| shared.put(pack_attachment(path, scratch)?)).collect()
}

pub(crate) fn upload_fixtures(
    dataset: &Dataset,
    shared: &SharedStore,
    cancel: &Cancel,
) -> Result<Vec<PackedFixture>> {
    let (mut sent, mut packed) = (BTreeMap::new(), Vec::new());
    for fixture in &dataset.fixtures {
        cancel.raised().map_or(Ok(()), |_| Err(EvalError::Interrupted))?;
        let (source, scratch) = (&fixture.directory, dataset.directory());
        let pack = || archive::pack(source, FIXTURE.as_ref(), HeaderMode::Complete, scratch);
        let archive = match sent.get(source) {
            Some(archive) => *archive,
            None => shared.put(pack()?)?,
        };
        sent.insert(source, archive);
        packed.push(PackedFixture { archive, tree: fixture.tree, dirty: fixture.dirty.clone() });
    }
    Ok(packed)
}
