//! The commands that begin with a slash.

use probatum_core::{CallId, Mode};

use probatum_render::text::{FAINT, STRONG, paint};

/// Each one's name, arguments and purpose.
pub(crate) const ALL: [(&str, &str, &str); 12] = [
    ("/help", "", "list the commands and keys"),
    ("/status", "", "show the model, permissions, budget and verdict"),
    ("/diff", "[CALL]", "show what has changed, or what has since a checkpoint"),
    ("/checkpoints", "", "list the calls that changed files"),
    ("/undo", "[CALL|all]", "take back the last message's changes, or more"),
    ("/redo", "", "take back the latest undo"),
    ("/check", "", "run the checks on the files as they are"),
    ("/model", "[MODEL]", "change the model, named as PROVIDER/MODEL"),
    ("/permission", "[MODE]", "change what needs approval: ask, assisted or full"),
    ("/compact", "", "shorten the history that the model is sent"),
    ("/resume", "[RUN]", "go on after a pause, or take up an earlier run"),
    ("/exit", "", "leave"),
];

const KEYS: [(&str, &str); 7] = [
    ("Enter", "send; a working model hears it at its next turn"),
    ("Alt-Enter, Ctrl-J", "begin a new line; so does \\ before Enter"),
    ("@path", "send a file, a listing or an image along; Tab completes"),
    ("Up, Down", "recall earlier messages"),
    ("Esc", "interrupt"),
    ("Ctrl-O", "unfold the latest call; again for the one before"),
    ("Ctrl-C, Ctrl-D", "clear the draft or interrupt; leave"),
];

const SKIP_CONFLICTS: &str = "--skip-conflicts";

pub(crate) enum SlashInput {
    Help,
    Exit,
    Command(CommandOnRun),
}

/// Those that need the run.
pub(crate) enum CommandOnRun {
    Status,
    Diff(Option<CallId>),
    Checkpoints,
    Restore { target: RestoreTarget, skip_conflicts: bool },
    Check,
    Model(Option<String>),
    Permission(Option<Mode>),
    Compact,
    Resume(Option<String>),
}

pub(crate) enum RestoreTarget {
    LastMessage,
    Call(CallId),
    Start,
    Redo,
}

/// `None` for a message. That may well begin with a path, as in "/etc/hosts is wrong".
pub(crate) fn parse(typed: &str) -> Option<Result<SlashInput, String>> {
    let mut words = typed.split_whitespace();
    let name = words.next().filter(|_| typed.starts_with('/'))?;
    let is_a_name = name[1..].chars().all(|c| c.is_ascii_alphabetic());
    is_a_name.then(|| understand(&name.to_ascii_lowercase(), words.collect()))
}

fn understand(name: &str, mut words: Vec<&str>) -> Result<SlashInput, String> {
    let skip_conflicts = matches!(name, "/undo" | "/redo")
        && words.extract_if(.., |word| *word == SKIP_CONFLICTS).count() > 0;
    let restore = |target| CommandOnRun::Restore { target, skip_conflicts };
    let call = |id: &str| id.parse().map_err(|error| format!("{error}; /checkpoints lists them"));
    let word = words.first().map(|word| (*word).to_owned());
    Ok(SlashInput::Command(match (name, words.as_slice()) {
        ("/help", []) => return Ok(SlashInput::Help),
        ("/exit", []) => return Ok(SlashInput::Exit),
        ("/status", []) => CommandOnRun::Status,
        ("/diff", []) => CommandOnRun::Diff(None),
        ("/diff", [id]) => CommandOnRun::Diff(Some(call(id)?)),
        ("/checkpoints", []) => CommandOnRun::Checkpoints,
        ("/undo", []) => restore(RestoreTarget::LastMessage),
        ("/undo", ["all"]) => restore(RestoreTarget::Start),
        ("/undo", [id]) => restore(RestoreTarget::Call(call(id)?)),
        ("/redo", []) => restore(RestoreTarget::Redo),
        ("/check", []) => CommandOnRun::Check,
        ("/model", [] | [_]) => CommandOnRun::Model(word),
        ("/permission", [] | [_]) => CommandOnRun::Permission(
            serde_json::from_value(word.into())
                .map_err(|_| "the modes are ask, assisted and full")?,
        ),
        ("/compact", []) => CommandOnRun::Compact,
        ("/resume", [] | [_]) => CommandOnRun::Resume(word),
        _ => {
            return Err(match ALL.iter().find(|(known, ..)| *known == name) {
                Some((_, "", _)) => format!("{name} takes no argument"),
                Some((_, arguments, _)) => format!("write it as {name} {arguments}"),
                None => format!(
                    "there is no command {name}; see /help, or begin with a space to send it as a message"
                ),
            });
        }
    }))
}

pub(crate) fn help() -> String {
    let commands =
        ALL.iter().map(|(name, arguments, purpose)| row(&format!("{name} {arguments}"), purpose));
    let keys = KEYS.iter().map(|(key, purpose)| row(key, purpose));
    commands.chain([String::new()]).chain(keys).collect::<Vec<_>>().join("\n")
}

fn row(what: &str, purpose: &str) -> String {
    format!("{}  {}", paint(STRONG, format!("{what:18}")), paint(FAINT, purpose))
}
