//! Answers one event of an agent's. Whatever goes wrong, the answer lets the agent go on, and tells the person.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use probatum_config::{Config, Flags};
use probatum_core::{Cancel, RunId};
use probatum_runtime::{
    Environment, Failure, LONGEST_PROMPT, Project, StateAndConfigPaths, WRAPPED_CONFIG,
    WRAPPED_HOOKS,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::HookedAgent;
use crate::agent::Moment;
use crate::feedback::{self, HookAnswer};
use crate::session::{Session, SessionFiles};

/// An interrupt fires no event, so a tool that has begun is taken to work this long unless its end is heard of.
const LONGEST_UNHEARD_TOOL: Duration = Duration::from_mins(10);

/// Claude Code's and Gemini's. Any other tool may write.
const READING_TOOLS: &str = "Glob Grep Read WebFetch WebSearch glob google_web_search grep_search \
    list_directory read_file read_many_files web_fetch";

#[derive(Serialize, Deserialize)]
struct AgentEvent {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    prompt: Option<String>,
    tool_name: Option<String>,
    background_tasks: Option<Vec<Value>>,
}

struct Hook {
    agent: HookedAgent,
    event: AgentEvent,
    project: Project,
    files: SessionFiles,
    /// Set under `wrap`, whose own run is the record.
    wrapped: Option<PathBuf>,
}

pub fn answer(
    environment: &Arc<Environment>,
    agent: HookedAgent,
    input: impl Read,
    cancel: &Cancel,
) -> Value {
    let answered = Hook::of(environment, agent, input).and_then(|hook| hook.answer(cancel));
    answered.unwrap_or_else(|failure| HookAnswer::trouble(&failure)).for_agent(agent)
}

/// What a prompt's hook leaves to a process of its own, which gets the session's lock as its `input`.
pub fn take_checkpoint(
    environment: &Arc<Environment>,
    agent: HookedAgent,
    input: impl Read,
) -> Result<(), Failure> {
    let hook = Hook::of(environment, agent, input)?;
    hook.files.remove_old_ones();
    hook.in_session(|session| hook.begin_turn(session))?;
    Ok(hook.files.clear_message()?)
}

impl Hook {
    fn of(
        environment: &Arc<Environment>,
        agent: HookedAgent,
        input: impl Read,
    ) -> Result<Self, Failure> {
        let mut event: AgentEvent =
            serde_json::from_reader(BufReader::new(input)).map_err(|error| {
                Failure::usage(format!("this is no event of {}: {error}", agent.name()))
            })?;
        event.prompt.iter_mut().for_each(|it| it.truncate(it.floor_char_boundary(LONGEST_PROMPT)));
        let wrapped =
            environment.raw_variable(WRAPPED_HOOKS).map(PathBuf::from).filter(|it| it.is_dir());
        let environment =
            wrapped.as_ref().map_or(Arc::clone(environment), |it| with_state_in(environment, it));
        let named = agent.project_variable().and_then(|name| environment.raw_variable(name));
        let project = Project::at(&environment, named.map_or(&*event.cwd, Path::new))?;
        let files =
            SessionFiles::of(&project.prepare_state_directory()?, agent, &event.session_id)?;
        Ok(Self { agent, event, project, files, wrapped })
    }

    fn answer(&self, cancel: &Cancel) -> Result<HookAnswer, Failure> {
        let is_named = |moment: &Moment| self.agent.event(*moment) == self.event.hook_event_name;
        let Some(moment) = Moment::ALL.into_iter().find(is_named) else {
            return Ok(HookAnswer::default());
        };
        let (began, lock) = (Instant::now(), self.files.lock(moment.time_for_work())?);
        let was_cut_short = SessionFiles::has_message(&lock)?;
        match moment {
            // The model thinks meanwhile, and its first tool waits for the lock.
            Moment::Prompt if cfg!(unix) => {
                SessionFiles::leave_in(
                    &lock,
                    &serde_json::to_vec(&self.event).map_err(io::Error::from)?,
                )?;
                self.checkpoint_process().stdin(lock).spawn()?;
            }
            Moment::Prompt => self.change_turn(&lock, |session| self.begin_turn(session))?,
            Moment::BeforeTool => {
                let session = self.files.load();
                // A background task can wake the agent with no prompt.
                if was_cut_short || session.run.is_none() && !session.has_failed {
                    self.change_turn(&lock, |session| self.begin_turn(session))?;
                }
                self.in_session(|session| {
                    let tool = self.event.tool_name.as_deref();
                    session.may_have_written |=
                        !READING_TOOLS.split(' ').any(|it| Some(it) == tool);
                    self.extend(session.run, LONGEST_UNHEARD_TOOL);
                })?
            }
            Moment::AfterTool => self.extend(self.files.load().run, Duration::ZERO),
            Moment::Stop => {
                let time_left = moment.time_for_work().saturating_sub(began.elapsed());
                return self.change_turn(&lock, |session| {
                    let answer = self.stop(session, time_left, cancel);
                    let notices = std::mem::take(&mut session.notices);
                    answer.unwrap_or_else(|failure| HookAnswer::trouble(&failure)).after(notices)
                });
            }
        }
        Ok(HookAnswer::default())
    }

    /// If `work` is killed, the saved turn may no longer be open. The mark in the lock has the next tool begin a new one.
    fn change_turn<T>(
        &self,
        lock: &File,
        work: impl FnOnce(&mut Session) -> T,
    ) -> Result<T, Failure> {
        SessionFiles::leave_in(lock, b"unfinished")?;
        let done = self.in_session(work)?;
        Ok(SessionFiles::leave_in(lock, b"").map(|()| done)?)
    }

    fn checkpoint_process(&self) -> Command {
        let mut command = Command::new(&self.project.environment.host.helper);
        command
            .args(["hook", "checkpoint", self.agent.name()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // An agent may end a hook's whole group once it has the answer.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command
    }

    /// The caller has the lock.
    fn in_session<T>(&self, work: impl FnOnce(&mut Session) -> T) -> Result<T, Failure> {
        let mut session = self.files.load();
        let done = work(&mut session);
        probatum_fault::point("hook.worked");
        self.files.save(&session)?;
        probatum_fault::point("hook.saved");
        Ok(done)
    }

    fn extend(&self, run: Option<RunId>, by: Duration) {
        // The person may have removed the run, and the stop will say so.
        run.map(|run| self.project.extend_turn(run, SystemTime::now() + by));
    }

    fn begin_turn(&self, session: &mut Session) {
        let prompt = self.event.prompt.as_deref().unwrap_or("(the agent went on by itself)");
        if std::mem::take(&mut session.is_sent_back) && prompt.contains(feedback::OPENING) {
            return;
        }
        if let Some(earlier) = session.run.take() {
            match self.end_interrupted(earlier) {
                Ok(false) => {}
                Ok(true) => session.notices.push(format!(
                    "an interrupted turn's changes were not judged: `probatum check` judges them, `probatum undo {earlier}` takes them back"
                )),
                Err(failure) => session.notify_once(format!("an interrupted turn was not recorded: {failure}")),
            }
        }
        (session.unchecked, session.may_have_written) = (None, false);
        // What stands in the way of the checks is no reason to go without undo.
        let begun = self
            .config()
            .and_then(|config| self.begin_run(session, config, prompt))
            .or_else(|failure| {
                let flags = Flags { no_check: true, ..Flags::default() };
                self.begin_run(session, self.project.loader()?.load_as_if(&flags, None)?, prompt)?;
                session.unchecked = Some(failure.to_string());
                Ok::<_, Failure>(())
            });
        session.has_failed = begun.is_err();
        if let Err(failure) = begun {
            session.notify_once(format!("no turn is recorded or judged: {failure}"))
        }
    }

    /// The session names the run before that begins, so that a kill leaves no run which nothing would end.
    fn begin_run(
        &self,
        session: &mut Session,
        config: Config,
        prompt: &str,
    ) -> Result<(), Failure> {
        let store = self.project.store()?;
        let run = *session.run.insert(store.create_run(&self.project.root)?);
        self.files.save(session)?;
        self.project.begin_turn(run, config, self.agent.name(), prompt).inspect_err(|_| {
            session.run = None;
            store.discard_run(run).ok();
        })
    }

    fn config(&self) -> Result<Config, Failure> {
        match &self.wrapped {
            Some(directory) => {
                let recorded = std::fs::read(directory.join(WRAPPED_CONFIG))?;
                Ok(serde_json::from_slice(&recorded).map_err(io::Error::from)?)
            }
            None => Ok(self.project.loader()?.load(&Flags::default())?),
        }
    }

    /// Returns whether it has left changes that were not judged.
    fn end_interrupted(&self, run: RunId) -> Result<bool, Failure> {
        let reopened = self.project.reopen_turn(run, Moment::Stop.timeout(), Cancel::default())?;
        let Some(run) = reopened else { return Ok(false) };
        run.end_interrupted_turn()?;
        Ok(!run.report()?.changed.is_empty())
    }

    fn stop(
        &self,
        session: &mut Session,
        time_left: Duration,
        cancel: &Cancel,
    ) -> Result<HookAnswer, Failure> {
        session.is_sent_back = false;
        let Some(id) = session.run.take() else { return Ok(HookAnswer::default()) };
        self.project.extend_turn(id, SystemTime::now())?;
        let Some(run) = self.project.reopen_turn(id, time_left, cancel.clone())? else {
            return Ok(HookAnswer::default());
        };
        run.judge_turn()?;
        let (report, objections) = (run.report()?, run.turn_objections());
        // An agent that has only read is not the one to mend what someone else has changed.
        let own = if session.may_have_written { &objections[..] } else { &[] };
        let news = own.iter().filter(|it| !it.is_raised_once || session.tell(&it.text)).count();
        if news > 0 && run.has_repairs_left() && cancel.raised().is_none() {
            run.let_turn_go_on()?;
            (session.run, session.is_sent_back) = (Some(id), true);
            return Ok(HookAnswer::send_back(&report, &objections));
        }
        if !report.changed.is_empty()
            && self.event.background_tasks.iter().any(|all| !all.is_empty())
        {
            session
                .notices
                .push("background tasks are still running, and may change more".to_owned());
        }
        if report.checks.is_empty() && !report.changed.is_empty() {
            let cause = session
                .unchecked
                .take()
                .unwrap_or_else(|| "none is detected; declare a check in probatum.yaml".to_owned());
            session
                .notify_once(format!("turns can be undone, but no check could be set up: {cause}"));
        }
        Ok(HookAnswer::verdict(&report, &objections, self.wrapped.is_none()))
    }
}

fn with_state_in(environment: &Environment, directory: &Path) -> Arc<Environment> {
    let own_files = StateAndConfigPaths {
        state: directory.join("state"),
        user_config: directory.join("config.yaml"),
    };
    Arc::new(Environment {
        host: environment.host.clone(),
        temp_dir: environment.temp_dir.clone(),
        user_ignores: environment.user_ignores.clone(),
        own_files: Some(own_files),
        notify: environment.notify,
        store: OnceLock::new(),
    })
}
