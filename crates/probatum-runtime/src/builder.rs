//! The one place where a run is made, or taken up again.

use std::collections::BTreeSet;
use std::sync::Arc;

use probatum_agent::wrap;
use probatum_config::Config;
use probatum_core::{Cancel, Check, DriverKind, Mode, RunId, RunState, Waiver};
use probatum_exec::{Sandbox, WrappedCommand};
use probatum_gate::Gate;
use probatum_run::{InstructionFile, Run};
use probatum_tools::WrapTool;

use crate::frontend::FrontendAdapter;
use crate::work::WorkTerms;
use crate::{
    Agents, Catalogue, Failure, Frontend, FunctionProvider, GivenServer, OpenRun, Project,
    RecordedRun, RunRecorder, Terms, WRAPPED_CONFIG, WRAPPED_HOOKS, Work, configured_tools, grants,
    preflight, terms, worktree,
};

pub struct RunBuilder {
    project: Project,
    config: Config,
    work: Work,
    recorded: Option<(RunRecorder, WorkTerms)>,
    /// Make a new run work on a copy of the project.
    pub in_worktree: bool,
    /// The id that a new run is to have.
    pub id: Option<RunId>,
    /// In place of the config's.
    pub agents: Option<Agents>,
    /// In place of the config's, so that its servers need not start again.
    pub tools: Option<Catalogue>,
    /// Beside the config's.
    pub servers: Vec<GivenServer>,
    /// Runs the config's functions.
    pub functions: Option<Arc<dyn FunctionProvider>>,
    /// Changes the terms, once they are settled.
    pub adjust: Box<dyn Fn(&mut Terms)>,
}

impl Project {
    pub fn new_run(&self, config: Config, work: Work) -> RunBuilder {
        RunBuilder {
            project: self.clone(),
            config,
            work,
            recorded: None,
            in_worktree: false,
            id: None,
            agents: None,
            tools: None,
            servers: Vec::new(),
            functions: None,
            adjust: Box::new(|_| ()),
        }
    }
}

impl RecordedRun {
    pub fn with_work(self, work: Work) -> RunBuilder {
        RunBuilder {
            recorded: Some((self.recorder, self.task)),
            ..self.project.new_run(self.config, work)
        }
    }
}

impl RunBuilder {
    /// Refuses what [`Self::open`] would, and makes no run. Returns the terms and the tools that one would have.
    pub fn check(mut self, frontend: &dyn Frontend) -> Result<(Terms, Catalogue), Failure> {
        let (mut terms, _) = self.settle()?;
        let tools = self.tools_for(&mut terms, frontend)?;
        Ok((terms, tools))
    }

    /// Takes hold of the run. Whatever is bound to fail is refused before a new one is on record. Raising `cancel`
    /// stops it.
    pub fn open(mut self, frontend: Arc<dyn Frontend>, cancel: Cancel) -> Result<OpenRun, Failure> {
        let (mut terms, mut sandbox) = self.settle()?;
        // A server has to start in the directory that the run works in.
        let tools =
            (!self.in_worktree).then(|| self.tools_for(&mut terms, &*frontend)).transpose()?;
        let recorder = self
            .recorded
            .take()
            .map_or_else(|| self.create_record(), |(recorder, _)| Ok(recorder))?;
        if self.in_worktree {
            (self.project, self.config) = worktree::enter(&self.project, &self.config, &recorder)?;
            (terms, sandbox) = self.settle()?;
        }
        preflight::require_safe_token_command(&self.project, &self.config)?;
        let tools = tools.map_or_else(|| self.tools_for(&mut terms, &*frontend), Ok)?;
        let mut notes = std::mem::take(&mut self.config.notes);
        if let Some(agents) = &mut self.agents {
            let all = agents.others.iter().chain(&agents.challenger).chain([&agents.default]);
            notes.extend(BTreeSet::from_iter(all.flat_map(|it| it.model.info().notes.clone())));
            notes.extend(preflight::add_usual_skills(&self.project, &terms.policy, agents));
        }
        let adapter = Arc::new(FrontendAdapter(Arc::clone(&frontend)));
        let run = Run::open(recorder.observed_by(adapter.clone()), terms, sandbox, cancel)?;
        if self.agents.is_some() && run.read(|state| state.terms.is_none()) {
            let files = run.trees().instruction_files().into_iter();
            notes.extend(
                files
                    .filter(|it| matches!(it, InstructionFile::LeftOut { .. }))
                    .map(|it| it.to_string()),
            );
        }
        notes.iter().for_each(|note| frontend.warn(note));
        let gate = Gate::new(run, tools, adapter);

        let Self { project, config, work, mut agents, .. } = self;
        if let Some(Agents { default, others, flow, challenger }) = &mut agents {
            challenger.iter_mut().for_each(|it| it.tools = probatum_tools::for_challenger());
            for agent in others.iter_mut().chain([default]) {
                agent.tools =
                    probatum_tools::for_agent(gate.catalogue(), &agent.settings, flow.is_some());
            }
        }
        let (message, change) = match work {
            Work::Model(message) => (message.map(|it| it.text), None),
            Work::Check(change) => (None, Some(change)),
            _ => (None, None),
        };
        Ok(OpenRun { project, config, gate, agents, message, change, frontend })
    }

    fn create_record(&self) -> Result<RunRecorder, Failure> {
        let (store, root) = (self.project.store()?, &self.project.root);
        let run = match self.id {
            Some(id) => store.create_run_as(id, root).map(|()| id)?,
            None => store.create_run(root)?,
        };
        let recorder = RunRecorder::open(Arc::clone(store), run)?;
        // An earlier try with this id may have died while it made a worktree.
        self.id.inspect(|id| self.project.worktrees().remove(*id));
        Ok(recorder)
    }

    fn settle(&mut self) -> Result<(Terms, Sandbox), Failure> {
        let Self { project, config, work, .. } = self;
        if matches!(work, Work::Model(_)) && self.agents.is_none() {
            self.agents = Some(preflight::agents(&project.environment, config)?);
        }
        let model = self.agents.as_ref().map(|agents| agents.default.model.info());
        let recorded = self.recorded.as_ref().map(|(_, task)| task.clone());
        if let Some((model, recorded)) = model.zip(recorded.as_ref()) {
            preflight::require_same_host(config, model, &recorded.driver)?;
        }
        let task = WorkTerms::of(work, recorded, model, &project.environment)?;
        let mut sandbox = project.probe_sandbox();
        let mut terms = terms::of(project, config, task, &sandbox)?;
        if terms.waivers.contains(&Waiver::NoSandbox) {
            sandbox = sandbox.waive();
        }
        // A worktree's original has passed these already.
        let is_copy = self.in_worktree && config.worktree.is_some();
        // Under `check`, a script may be the base's or the head's, and not the checkout's.
        if self.recorded.is_none() && !is_copy {
            let mut checks = terms.checks.clone();
            checks.retain(|it| !matches!(work, Work::Check(_)) || is_outside_project(it));
            preflight::require_programs(project, &checks)?;
        }
        if !matches!(work, Work::Nothing) && !is_copy {
            crate::hidden_checks::require_secrecy(&terms, work, &sandbox)?;
            grants::require(project, config, &terms.withheld, &sandbox)?;
            preflight::require_enforced_rules(&sandbox, &config.permissions)?;
            if !terms.checks.is_empty() {
                preflight::require_commands(&sandbox, config)?;
            }
        }
        self.servers.iter().for_each(|server| server.teach(&terms.secrets));
        (self.adjust)(&mut terms);
        // In a chat, a person is there to have it installed, and may only want to ask something.
        let is_unattended =
            matches!(work, Work::Model(Some(_))) && !terms.in_chat && !terms.driver.disposable;
        if self.recorded.is_none() && !is_copy && is_unattended {
            preflight::require_installed(project, &terms.checks, &config.permissions)?;
        }
        if !terms.grants.hosts.is_empty()
            && !sandbox.can_limit_hosts()
            && !config.permissions.waives_sandbox()
        {
            config.notes.push(format!("commands stay offline: {}", grants::NO_HOSTS));
        }
        Ok((terms, sandbox))
    }

    fn tools_for(
        &mut self,
        terms: &mut Terms,
        frontend: &dyn Frontend,
    ) -> Result<Catalogue, Failure> {
        let Self { project, config, .. } = self;
        if let Some(tools) = &self.tools {
            return Ok(tools.clone());
        }
        let own = || configured_tools::add_commands(probatum_tools::catalogue(), config);
        match std::mem::replace(&mut self.work, Work::Nothing) {
            Work::Command { argv, streams } => {
                let state = project.store()?.directory();
                let hooks_directory = tempfile::tempdir_in(project.temp_root())?;
                std::fs::write(hooks_directory.path().join(WRAPPED_CONFIG), &terms.config)?;
                let mut host = project.environment.host.clone();
                host.env.push((WRAPPED_HOOKS.into(), hooks_directory.path().into()));
                let wrapped =
                    WrappedCommand::probe(host, &project.root, state, &project.temp_root());
                let recorder = self.recorded.as_ref().map(|(recorder, _)| recorder);
                let is_exposed = |state: &RunState| {
                    state.waives(Waiver::KeyExposed)
                        || wrap::is_yet_to_run(state) && !wrapped.hides_state_dir()
                };
                let is_exposed = recorder
                    .map_or(!wrapped.hides_state_dir(), |recorder| recorder.read(is_exposed));
                terms.waivers.extend(is_exposed.then_some(Waiver::KeyExposed));
                terms.policy.permissions.mode = Mode::Full;
                Ok(probatum_tools::for_wrap(WrapTool { argv, wrapped, streams, hooks_directory }))
            }
            Work::Model(message) => {
                self.work = Work::Model(message);
                let tools = configured_tools::add_servers(
                    own()?,
                    project,
                    config,
                    &self.servers,
                    terms,
                    &|warning| frontend.warn(warning),
                )?;
                self.functions.iter().try_fold(tools, |tools, provider| {
                    configured_tools::add_functions(tools, config, provider)
                })
            }
            work @ (Work::Check(_) | Work::ChecksAlone | Work::Turn { .. } | Work::Verdict) => {
                self.work = work;
                // The agent runs with the user's rights, and a person reads each of its answers.
                terms.in_chat = terms.driver.kind == DriverKind::Hook;
                terms.waivers.extend(terms.in_chat.then_some(Waiver::KeyExposed));
                terms.policy.permissions.mode = Mode::Full;
                Ok(probatum_tools::for_verdict())
            }
            // A host has MCP servers of its own.
            Work::Host { .. } => own(),
            Work::Nothing => Ok(Catalogue::default()),
        }
    }
}

fn is_outside_project(check: &Check) -> bool {
    let is_installed = |program: &String| !program.contains('/') || program.starts_with('/');
    check.command.first().is_some_and(is_installed) && check.cwd.iter().all(|part| part == ".")
}
