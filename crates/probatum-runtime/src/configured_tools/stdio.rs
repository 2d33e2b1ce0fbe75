//! Starts a stdio MCP server, in a sandbox that holds it to the effects that it declares.

use std::ffi::OsString;
use std::fs;
use std::io::{self, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Cancel, Digest, EffectKind, Extension, Network, is_secret_name};
use probatum_exec::{
    CommandAdmission, Confinement, Exit, FailedCommand, Job, JobEnding, JobSpec, JobStatus,
    PackageCache, Pipes, Sandbox, Stream, WaitFor, WrappedCommand,
};
use probatum_net::{StdioServer, UnconfinedServer};
use tempfile::TempDir;

use super::package_runners::fetch_command;
use crate::Terms;
use crate::failure::Failure;
use crate::project::Project;
use crate::terms::paths_named_by;

const LONGEST_FETCH: Duration = Duration::from_secs(300);
/// A launcher asks its registry for a newer version this often.
const REFETCH_AFTER: Duration = Duration::from_secs(24 * 3600);
const LAST_WORDS_BYTES: usize = 900;

/// `secrets` are the variables that its `env` names.
pub(super) fn server(
    extension: &Extension,
    secrets: Vec<(OsString, OsString)>,
    project: &Project,
    terms: &Terms,
) -> Result<Arc<dyn StdioServer>, Failure> {
    if terms.unconfined_servers.contains(&extension.name) {
        return Ok(Arc::new(unconfined(extension, secrets, project, terms)?));
    }
    let sandbox = project.probe_sandbox();
    if sandbox.admission(&terms.policy.permissions) != CommandAdmission::Confined {
        return Err(Failure::usage(
            "no sandbox works on this machine; to run the server with your own rights, give it \
             `sandbox: false`",
        ));
    }
    let server = ConfinedServer::new(extension, secrets, sandbox, project, terms)?;
    if terms.policy.permissions.network != Network::Deny {
        server.fetch_if_due()?;
    }
    Ok(Arc::new(server))
}

fn unconfined(
    extension: &Extension,
    secrets: Vec<(OsString, OsString)>,
    project: &Project,
    terms: &Terms,
) -> Result<UnconfinedServer, Failure> {
    let mut host = project.environment.host.clone();
    host.env.retain(|(name, _)| {
        let name = name.to_string_lossy().into_owned();
        !is_secret_name(&name) && !terms.withheld.contains(&name)
    });
    host.env.extend(secrets);
    let scratch = tempfile::tempdir_in(project.temp_root())?;
    let wrapped =
        WrappedCommand::probe(host, &project.root, &project.state_directory(), scratch.path());
    Ok(UnconfinedServer { wrapped, argv: extension.command().to_vec() })
}

struct ConfinedServer {
    sandbox: Sandbox,
    spec: JobSpec,
    /// The server's own, in the state directory: its caches, and a directory for each of its jobs.
    directory: PathBuf,
    /// Its `$TMPDIR`.
    temp: TempDir,
}

impl ConfinedServer {
    fn new(
        extension: &Extension,
        mut env: Vec<(OsString, OsString)>,
        sandbox: Sandbox,
        project: &Project,
        terms: &Terms,
    ) -> Result<Self, Failure> {
        let own = project.worktree.as_ref().map(|worktree| worktree.in_original(&project.root));
        let packages = project.store()?.package_directory(own.as_ref().unwrap_or(&project.root));
        let directory = packages.join("servers").join(extension.name.to_ascii_lowercase());
        let (cache, temp) = (directory.join("cache"), tempfile::tempdir_in(project.temp_root())?);
        probatum_os::create_private_dir(&cache)?;

        let mut confinement = terms.confinement(temp.path());
        confinement.grants.env.clear();
        if !extension.has(EffectKind::Write) {
            confinement.is_frozen = true;
            confinement.grants.writable.clear();
        }
        confinement.named = paths_named_by(extension.command(), &project.root);
        confinement.packages = Some(PackageCache::at(directory.clone()).with_directory("cache"));
        let places = [("XDG_CACHE_HOME", ""), ("UV_CACHE_DIR", "uv"), ("UV_TOOL_DIR", "uv-tools")];
        env.extend(places.map(|(name, below)| (name.into(), cache.join(below).into())));
        let network = extension.has(EffectKind::Network);
        env.extend((!network).then(|| ("UV_OFFLINE".into(), "1".into())));
        let argv = extension.command().to_vec();
        let spec = JobSpec {
            env,
            network,
            secrets: terms.secrets.clone(),
            ..JobSpec::new(argv, project.root.clone(), Duration::MAX, confinement)
        };
        Ok(Self { sandbox, spec, directory, temp })
    }

    /// Has `npx` or `uvx` fetch a server that gets no network itself. That job sees no project, and gets no secret.
    fn fetch_if_due(&self) -> Result<(), Failure> {
        let Some(argv) = fetch_command(&self.spec.argv).filter(|_| !self.spec.network) else {
            return Ok(());
        };
        let stamp = self.directory.join(format!("fetched-{:.12}", Digest::of(argv.join("\0"))));
        let age = stamp
            .metadata()
            .and_then(|it| it.modified())
            .map(|it| it.elapsed().unwrap_or_default());
        if age.is_ok_and(|age| age < REFETCH_AFTER) {
            return Ok(());
        }
        let empty = tempfile::tempdir_in(self.temp.path())?;
        let Confinement { project, hidden, withheld, limits, packages, .. } =
            self.spec.confinement.clone();
        let confinement = Confinement {
            hidden: [hidden, vec![project]].concat(),
            withheld,
            limits,
            packages,
            ..Confinement::new(empty.path(), self.temp.path())
        };
        let is_a_place =
            |(_, value): &&(OsString, OsString)| Path::new(value).starts_with(&self.directory);
        let spec = JobSpec {
            env: self.spec.env.iter().filter(is_a_place).cloned().collect(),
            network: true,
            ..JobSpec::new(argv, empty.path().to_owned(), LONGEST_FETCH, confinement)
        };
        // If it fails, the server may still start from what was fetched before, or from the project's own packages.
        let (job, _files) = self.start(&spec)?;
        if await_end(&job, &Cancel::default()) == Some(JobEnding::Exited(0)) {
            fs::write(stamp, "")?;
        }
        Ok(())
    }

    /// The job's files last as long as the directory.
    fn start(&self, spec: &JobSpec) -> io::Result<(Job, TempDir)> {
        let files = tempfile::Builder::new().prefix("job-").tempdir_in(&self.directory)?;
        let job = self.sandbox.start(&files.path().join("job"), spec).map_err(io::Error::other)?;
        Ok((job, files))
    }
}

fn await_end(job: &Job, stop: &Cancel) -> Option<JobEnding> {
    probatum_exec::wait(&[job], WaitFor::All, Duration::MAX, stop);
    match job.stop() {
        JobStatus::Ended(Exit { ending, .. }) => Some(ending),
        JobStatus::Running | JobStatus::Lost => None,
    }
}

impl StdioServer for ConfinedServer {
    fn run(&self, pipes: Pipes, mut stderr: PipeWriter, stop: &Cancel) -> io::Result<String> {
        let (job, _files) =
            self.start(&JobSpec { pipes: Some(pipes.into()), ..self.spec.clone() })?;
        let ending = await_end(&job, stop);
        let log = job.log(Stream::Stderr);
        let tail = log.total_bytes().saturating_sub(LAST_WORDS_BYTES as u64);
        let output = log.excerpt(tail, LAST_WORDS_BYTES)?.text;
        stderr.write_all(output.as_bytes())?;
        let failed = FailedCommand {
            command: "",
            output: &output,
            confinement: &self.spec.confinement,
            had_network: self.spec.network,
            hosts: Default::default(),
            is_beside_offline_job: false,
        };
        Ok(match ending {
            Some(JobEnding::Exited(code)) if self.sandbox.explain(&failed).is_some() => format!(
                "ended with exit code {code}. The sandbox holds it to its `effect`: declare `write` or \
                 `network` there, grant a path under `sandbox`, or give the server `sandbox: false`"
            ),
            Some(JobEnding::Exited(code)) => format!("ended with exit code {code}"),
            Some(JobEnding::OverLimit(reached)) => reached.to_string(),
            _ => "was stopped".to_owned(),
        })
    }
}
