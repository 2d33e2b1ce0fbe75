//! The directories that owners have named, as one caller sees them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use probatum_core::Digest;
use serde::{Deserialize, Serialize};

use crate::{ClientId, RunnerPath};

#[derive(Debug, Clone, Serialize)]
pub struct OfferedProject {
    #[serde(flatten)]
    pub names: ProjectNames,
    pub path: String,
    #[serde(skip)]
    pub(crate) root: PathBuf,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProjectNames {
    /// The directory's name, or its ref where another has that name too.
    pub project: String,
    pub project_ref: String,
    pub client_id: ClientId,
}

pub struct OfferedProjects(pub Vec<OfferedProject>);

impl OfferedProjects {
    /// The roots are absolute, with every link resolved.
    pub fn new(offered: impl IntoIterator<Item = (ClientId, PathBuf)>) -> Self {
        let (offered, mut namesakes) = (BTreeSet::from_iter(offered), HashMap::<_, usize>::new());
        let name_of =
            |root: &Path| Some(RunnerPath::parse(&root.to_string_lossy())?.file_name()?.to_owned());
        offered.iter().for_each(|(_, root)| *namesakes.entry(name_of(root)).or_default() += 1);
        let project = |(client_id, root): &(ClientId, PathBuf)| {
            let path = dunce::simplified(root).to_string_lossy().into_owned();
            let project_ref = format!("ref_{:.12}", Digest::of(format!("{client_id}:{path}")));
            let name = Some(name_of(root)).filter(|name| namesakes[name] == 1).flatten();
            let project = name.unwrap_or_else(|| project_ref.clone());
            let names = ProjectNames { project, project_ref, client_id: client_id.clone() };
            OfferedProject { names, path, root: root.clone() }
        };
        Self(offered.iter().map(project).collect())
    }

    pub fn named(&self, name: &str) -> Option<&OfferedProject> {
        let by_ref = self.0.iter().find(|known| known.names.project_ref == name);
        by_ref.or_else(|| self.0.iter().find(|known| known.names.project == name))
    }

    /// The innermost project that `directory` lies in.
    pub(crate) fn holding(&self, directory: &Path) -> Option<&OfferedProject> {
        self.0.iter().rfind(|known| directory.starts_with(&known.root))
    }

    /// Where `path` leads, if that is a directory in one of the projects.
    pub(crate) fn enter(&self, path: &Path) -> Option<PathBuf> {
        let directory = Some(path).filter(|path| path.is_absolute())?.canonicalize().ok()?;
        (directory.is_dir() && self.holding(&directory).is_some()).then_some(directory)
    }
}
