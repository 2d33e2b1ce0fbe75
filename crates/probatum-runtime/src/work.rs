//! What a run is to do, and who does it.

use probatum_core::{Command, Driver, DriverKind, Image};
use probatum_exec::StreamRouting;
use probatum_model::ModelInfo;

use crate::{ChangeToJudge, Environment, Failure, Message, text};

pub const LONGEST_PROMPT: usize = 1 << 20;
const LONGEST_HOST_NAME: usize = 64;

pub enum Work {
    /// The config's agents work on the message. A recorded run can go on without one.
    Model(Option<Message>),
    /// Another agent or a script. Naming it approves it, and the detected check with it.
    Command { argv: Vec<String>, streams: StreamRouting },
    /// An MCP host makes the calls. `name` is what it calls itself.
    Host { instruction: String, name: String },
    /// None: the change is there already.
    Check(Box<ChangeToJudge>),
    /// None: the checks are only tried, on the files as they are.
    ChecksAlone,
    /// Another agent, whose hooks report the turn. Installing those approves the detected check.
    Turn { agent: String, prompt: String },
    /// A recorded check or turn is judged again.
    Verdict,
    /// Nothing new is asked of a recorded run, as for an undo.
    Nothing,
}

/// The part of a run's terms that follows from its work.
#[derive(Clone)]
pub(crate) struct WorkTerms {
    pub prompt: String,
    pub images: Vec<Image>,
    pub driver: Driver,
    /// The variables that hold a model's key.
    pub key_variables: Vec<String>,
}

impl WorkTerms {
    /// `recorded` is the run's task so far, and `model` that of its default agent.
    pub(crate) fn of(
        work: &Work,
        recorded: Option<Self>,
        model: Option<&ModelInfo>,
        environment: &Environment,
    ) -> Result<Self, Failure> {
        let key_variables = Vec::from_iter(model.and_then(|model| model.key_variable.clone()));
        let secrets = environment.secrets(&key_variables);
        let driver = |kind, provider: &str, name: &str| Driver {
            provider: secrets.sanitise(provider),
            model: secrets.sanitise(name),
            endpoint: model.and_then(|it| it.endpoint.as_deref()).map(|it| secrets.sanitise(it)),
            simulated: model.is_some_and(|model| model.simulated),
            kind,
            disposable: false,
        };
        let (prompt, images, driver) = match (work, recorded, model) {
            (Work::Model(message), recorded, Some(model)) => {
                let (text, images) = message.clone().map(|it| (it.text, it.images)).unzip();
                let prompt = recorded.map(|task| task.prompt).or(text).unwrap_or_default();
                (
                    prompt,
                    images.unwrap_or_default(),
                    driver(DriverKind::Model, &model.provider, &model.model),
                )
            }
            (_, Some(recorded), _) => return Ok(recorded),
            (Work::Command { argv, .. }, ..) => {
                let program = argv.first().map_or("", String::as_str);
                (
                    Command::Argv(argv.clone()).to_string(),
                    Vec::new(),
                    driver(DriverKind::Command, "wrap", program),
                )
            }
            (Work::Host { instruction, name }, ..) => {
                let name = text::shorten(&secrets.mask(name), LONGEST_HOST_NAME);
                (instruction.clone(), Vec::new(), driver(DriverKind::Host, "mcp", &name))
            }
            (Work::Check(change), ..) => {
                (change.title.clone(), Vec::new(), driver(DriverKind::Check, "check", "git"))
            }
            (Work::ChecksAlone, ..) => (
                "the files as they are".to_owned(),
                Vec::new(),
                driver(DriverKind::Check, "check", "doctor"),
            ),
            (Work::Turn { agent, prompt }, ..) => {
                (prompt.clone(), Vec::new(), driver(DriverKind::Hook, "hook", agent))
            }
            _ => return Err(Failure::usage("a new run needs something to do")),
        };
        Ok(Self { prompt, images, driver, key_variables })
    }
}

pub fn require_prompt(prompt: String) -> Result<String, Failure> {
    if prompt.trim().is_empty() {
        return Err(Failure::usage(
            "the prompt is empty; say what to do, as in: probatum run \"fix the failing test\"",
        ));
    }
    require_prompt_length(prompt.len()).map(|()| prompt)
}

pub fn require_prompt_length(prompt_bytes: usize) -> Result<(), Failure> {
    if prompt_bytes > LONGEST_PROMPT {
        return Err(Failure::usage(
            "the prompt is over 1 MiB; put the material in a file in the project, and name that",
        ));
    }
    Ok(())
}
