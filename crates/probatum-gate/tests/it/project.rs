//! A project with one run, in a temporary directory. The agent's and the verifier's tests include this file too.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use probatum_core::{
    Backend, Cancel, Driver, DriverKind, Mode, Network, Permissions, Policy, RunId,
};
use probatum_exec::{HostEnvironment, Sandbox};
use probatum_run::{Run, RunRecorder, Terms};
use probatum_store::Store;
use tempfile::TempDir;

pub(crate) const PROMPT: &str = "Count the apples.";

pub(crate) struct Project {
    pub root: PathBuf,
    store: Arc<Store>,
    run_id: RunId,
    directory: TempDir,
}

impl Project {
    pub(crate) fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let store = Arc::new(Store::open(&directory.path().join("state")).unwrap());
        Self { run_id: store.create_run(&root).unwrap(), root, store, directory }
    }

    /// Opens the run as a new process would. Edits are allowed, and the network is denied.
    pub(crate) fn open(&self, adjust: impl FnOnce(&mut Terms)) -> Run {
        let mut terms = self.terms();
        adjust(&mut terms);
        let recorder = RunRecorder::open(self.store.clone(), self.run_id).unwrap();
        Run::open(recorder, terms, self.sandbox(), Cancel::default()).unwrap()
    }

    /// With a file for its scratch directory, each backend's probe fails before it starts anything.
    fn sandbox(&self) -> Sandbox {
        let [helper, scratch] = ["missing", "scratch"].map(|name| self.directory.path().join(name));
        fs::write(&scratch, "").unwrap();
        let host = HostEnvironment { helper, home: None, env: Vec::new() };
        let sandbox = Sandbox::probe(host, &self.root, &scratch);
        assert_eq!(sandbox.isolation().backend, Backend::None);
        sandbox
    }

    fn terms(&self) -> Terms {
        let permissions =
            Permissions { mode: Mode::Assisted, network: Network::Deny, ..Default::default() };
        Terms {
            in_chat: false,
            prompt: PROMPT.to_owned(),
            images: Vec::new(),
            config: String::new(),
            driver: Driver {
                provider: Default::default(),
                model: Default::default(),
                endpoint: None,
                simulated: true,
                kind: DriverKind::Model,
                disposable: false,
            },
            policy: Policy {
                permissions,
                project: self.root.clone(),
                worktree: None,
                subfolder: PathBuf::new(),
                private: Vec::new(),
                protected: Vec::new(),
            },
            limits: Default::default(),
            profile: Default::default(),
            checks: Vec::new(),
            outputs: Vec::new(),
            guard: Default::default(),
            waivers: Vec::new(),
            unconfined_servers: Vec::new(),
            grants: Default::default(),
            grant_rules: None,
            named_paths: Vec::new(),
            resources: Default::default(),
            secrets: Default::default(),
            withheld: Vec::new(),
            temp_root: self.directory.path().to_owned(),
            user_ignores: None,
        }
    }
}
