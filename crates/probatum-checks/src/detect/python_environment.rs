//! Finds the Python that a project's packages are installed for.

use std::env::split_paths;
use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use probatum_core::Digest;

use super::{Package, Words, within_checkout, words};
use crate::ProgramSearch;

const IN_PROJECT: [&str; 4] = [".venv", "venv", "env", ".conda"];
/// Each tool with its lock file, and the command that installs what that lists.
const MANAGERS: [(&str, &str, &str); 4] = [
    ("uv", "uv.lock", "uv sync"),
    ("poetry", "poetry.lock", "poetry install"),
    ("pdm", "pdm.lock", "pdm install"),
    ("pipenv", "Pipfile.lock", "pipenv sync --dev"),
];
const CONDA_HOMES: [&str; 6] =
    [".conda", "miniforge3", "miniconda3", "anaconda3", "mambaforge", "micromamba"];

pub(super) enum PythonEnvironment {
    /// Its directory, and its Python as the check is to name that.
    Installed(PathBuf, String),
    /// The tool makes it or finds it, when these words run a program.
    Managed(Words),
    /// Whatever `PATH` leads to.
    Unknown,
}

impl PythonEnvironment {
    pub(super) fn of(package: Package<'_>) -> Self {
        let outside = || {
            let environment =
                of_poetry(package).or_else(|| of_pdm(package)).or_else(|| of_conda(package))?;
            let python = environment.join("bin/python").into_os_string().into_string().ok()?;
            Some(Self::Installed(environment, python))
        };
        let is_used = |(tool, lock_file, _): &&(&str, &str, &str)| {
            package.inherits(lock_file) && package.programs.find(tool).is_some()
        };
        let managed = || match MANAGERS.iter().find(is_used)?.0 {
            "uv" => Some(Self::Managed([words("uv run --frozen"), uv_selection(package)].concat())),
            tool => Some(Self::Managed(words(&format!("{tool} run")))),
        };
        Self::in_project(package).or_else(outside).or_else(managed).unwrap_or(Self::Unknown)
    }

    /// A workspace's packages share the one at its top.
    fn in_project(package: Package<'_>) -> Option<Self> {
        let directory = package.on_disk();
        let levels =
            package.directory.iter().count() + within_checkout(package.programs.project).count();
        let places = directory.ancestors().take(levels).enumerate();
        let mut candidates =
            places.flat_map(|(up, above)| IN_PROJECT.map(|name| (above.join(name), up, name)));
        let (environment, up, name) =
            candidates.find(|(it, ..)| it.join("bin/python").is_file())?;
        Some(Self::Installed(environment, format!("{}{name}/bin/python", "../".repeat(up))))
    }

    pub(super) fn python(&self) -> Words {
        match self {
            Self::Installed(_, python) => vec![python.clone()],
            Self::Managed(run) => [run.clone(), words("python")].concat(),
            Self::Unknown => words("python3"),
        }
    }

    pub(super) fn may_have_pytest(&self, programs: ProgramSearch<'_>) -> bool {
        match self {
            Self::Installed(environment, _) => has_pytest(environment),
            Self::Managed(_) => true,
            Self::Unknown => programs.find("pytest").is_some(),
        }
    }

    /// `python -m pytest` can import the project's own modules, where a bare `pytest` often cannot.
    pub(super) fn pytest(&self, programs: ProgramSearch<'_>) -> Words {
        let is_own = match self {
            // An environment with nothing in it is not the one that the tests run in.
            Self::Installed(environment, _) => has_pytest(environment) || has_packages(environment),
            Self::Managed(_) => true,
            Self::Unknown => false,
        };
        let python = match programs.find("pytest").map(|pytest| pytest.with_file_name("python3")) {
            Some(sibling) if !is_own && !sibling.is_file() => return words("pytest"),
            Some(sibling) if !is_own && programs.find("python3").as_ref() != Some(&sibling) => {
                vec![sibling.to_string_lossy().into_owned()]
            }
            Some(_) if !is_own => words("python3"),
            _ => self.python(),
        };
        [python, words("-m pytest")].concat()
    }
}

/// The options with which `uv run` installs pytest, where that is not among the usual dependencies.
fn uv_selection(package: Package<'_>) -> Words {
    let manifest = package.read("pyproject.toml").and_then(|text| text.parse::<toml::Table>().ok());
    let holder = |lists: Option<&toml::Value>| {
        let holders =
            lists?.as_table()?.iter().filter(|(_, list)| list.to_string().contains("pytest"));
        holders.map(|(name, _)| name.clone()).min_by_key(|name| name != "dev")
    };
    let manifest = manifest.unwrap_or_default();
    let extras = manifest.get("project").and_then(|project| project.get("optional-dependencies"));
    match (holder(manifest.get("dependency-groups")), holder(extras)) {
        (Some(group), _) if group != "dev" => vec![format!("--group={group}")],
        (None, Some(extra)) => vec![format!("--extra={extra}")],
        _ => Vec::new(),
    }
}

/// Poetry names an environment after a hash of the project's path.
fn of_poetry(package: Package<'_>) -> Option<PathBuf> {
    (package.has("poetry.lock") || package.says("pyproject.toml", "[tool.poetry")).then_some(())?;
    let ProgramSearch { host, original, .. } = package.programs;
    let directory: PathBuf = original.join(package.directory).components().collect();
    let hash =
        hex::decode(Digest::of(directory.as_os_str().as_encoded_bytes()).to_string()).ok()?;
    let part = format!("-{:.8}-py", BASE64_URL_SAFE.encode(hash));
    let usual = || Some(host.cache_of("poetry", original)?.join("virtualenvs"));
    let all = host.var("POETRY_VIRTUALENVS_PATH").map(PathBuf::from).or_else(usual)?;
    let own = entries(&all)
        .filter(|it| it.to_string_lossy().contains(&part) && it.join("bin/python").exists());
    own.max_by_key(|it| it.join("bin").metadata().and_then(|found| found.modified()).ok())
}

fn of_pdm(package: Package<'_>) -> Option<PathBuf> {
    let python =
        fs::read_to_string(Some(package.on_disk().join(".pdm-python")).filter(|it| it.is_file())?)
            .ok()?;
    let environment = Path::new(python.trim()).parent()?.parent()?;
    environment.join("pyvenv.cfg").exists().then(|| environment.to_owned())
}

fn of_conda(package: Package<'_>) -> Option<PathBuf> {
    let manifest = package.read("environment.yml").or_else(|| package.read("environment.yaml"))?;
    let name = manifest.lines().find_map(|line| line.strip_prefix("name:"))?.split('#').next()?;
    let (name, host) = (name.trim().trim_matches(['"', '\'']), package.programs.host);
    let conda = package
        .programs
        .find("conda")
        .and_then(|it| Some(it.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let homes = host.home.iter().flat_map(|home| CONDA_HOMES.map(|it| home.join(it)));
    let roots =
        host.var("MAMBA_ROOT_PREFIX").map(PathBuf::from).into_iter().chain(conda).chain(homes);
    let named = ["CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"]
        .into_iter()
        .filter_map(|it| host.var(it))
        .flat_map(split_paths);
    let mut environments =
        named.chain(roots.map(|root| root.join("envs"))).map(|all| all.join(name));
    environments.find(|it| !name.contains('/') && it.join("bin/python").exists())
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn package_directories(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let versions = entries(&prefix.join("lib")).filter(|it| it.to_string_lossy().contains("/py"));
    versions.flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.join(name)))
}

fn has_pytest(prefix: &Path) -> bool {
    prefix.join("bin/pytest").exists()
        || package_directories(prefix).any(|it| it.join("pytest").exists())
}

fn has_packages(prefix: &Path) -> bool {
    let mut names = package_directories(prefix).flat_map(|it| entries(&it));
    names.any(|it| {
        it.to_string_lossy().ends_with(".dist-info")
            && !["/pip-", "/setuptools-"].iter().any(|own| it.to_string_lossy().contains(own))
    })
}

/// The command that would install pytest, if the check runs it with a Python that is sure not to have it.
pub(crate) fn missing_install(
    command: &[String],
    directory: &Path,
    programs: ProgramSearch<'_>,
) -> Option<String> {
    let [python, flag, module, ..] = command else { return None };
    let host = programs.host;
    (flag == "-m" && module == "pytest" && host.var("PYTHONPATH").is_none()).then_some(())?;
    let found =
        if python.contains('/') { directory.join(python) } else { programs.find(python)? };
    let prefix = found.parent().filter(|it| it.ends_with("bin"))?.parent()?;
    let settings = fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
    let is_isolated = settings.contains("include-system-site-packages = false");
    let is_shared = || {
        let others = ["/usr", "/usr/local"]
            .map(PathBuf::from)
            .into_iter()
            .chain(host.place("PYTHONUSERBASE", ".local"));
        programs.find("pytest").is_some() || others.into_iter().any(|it| has_pytest(&it))
    };
    if has_pytest(prefix) || !is_isolated && is_shared() {
        return None;
    }
    let manager = MANAGERS.iter().find(|(_, lock_file, _)| directory.join(lock_file).exists());
    Some(manager.map_or_else(
        || format!("{python} -m pip install pytest"),
        |(.., install)| (*install).to_owned(),
    ))
}
