//! Tells what a person has typed: a message, a command that begins with a slash, or one for the shell.

use probatum_core::{CallId, Mode};
use probatum_runtime::Message;

use crate::ChatWork;
use crate::mentions::MentionableFiles;

/// Each one's name, arguments and purpose.
pub const ALL: [(&str, &str, &str); 16] = [
    ("/help", "", "list the commands and keys"),
    ("/status", "", "show the model, permissions, budget and verdict"),
    ("/plan", "[TASK]", "only read, until you accept a plan"),
    ("/diff", "[CALL]", "show what has changed, or what has since a checkpoint"),
    ("/checkpoints", "", "list the calls that changed files"),
    ("/undo", "[CALL|all]", "take back the last message's changes, or more"),
    ("/rewind", "[CALL|all]", "undo, and have the model forget the message too"),
    ("/redo", "", "take back the latest undo"),
    ("/check", "", "run the checks on the files as they are"),
    ("/apply", "", "merge the worktree's changes into your own files"),
    ("/model", "[MODEL]", "change the model, named as PROVIDER/MODEL"),
    ("/permission", "[MODE]", "change what needs approval: ask, assisted or full"),
    ("/grants", "[revoke GRANT]", "list what you have allowed for good, or take one back"),
    ("/compact", "", "shorten the history that the model is sent"),
    ("/resume", "[RUN]", "go on after a pause, or take up an earlier run"),
    ("/exit", "", "leave"),
];

pub enum ChatInput {
    Help,
    Exit,
    /// Without a mode, it asks which one holds.
    Permission(Option<Mode>),
    /// Without a task, it begins the planning or ends it.
    Plan(Option<Message>),
    Work(ChatWork),
}

/// Those that need the run.
pub enum CommandOnRun {
    Status,
    Diff(Option<CallId>),
    Checkpoints,
    Restore {
        target: RestoreTarget,
        skip_conflicts: bool,
    },
    Check,
    Model(Option<String>),
    Rewind {
        target: RestoreTarget,
        skip_conflicts: bool,
    },
    Apply {
        with_conflicts: bool,
    },
    /// With the one to take back.
    Grants(Option<String>),
    Compact,
    Resume(Option<String>),
}

pub enum RestoreTarget {
    LastMessage,
    Call(CallId),
    Start,
    Redo,
}

/// A message may well begin with a path, as in "/etc/hosts is wrong". An error is in words for the person.
pub fn parse(typed: &str, files: &MentionableFiles) -> Result<ChatInput, String> {
    if let Some(command) = typed.strip_prefix('!').map(str::trim).filter(|it| !it.is_empty()) {
        return Ok(ChatInput::Work(ChatWork::Shell(command.to_owned())));
    }
    let (first, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let (name, rest) = (first.to_ascii_lowercase(), rest.trim());
    let send = |message| Ok(ChatInput::Work(ChatWork::Send(message)));
    let Some(bare) = name.strip_prefix('/') else { return send(files.attach(typed)?) };
    let skill = files.skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(bare));
    match skill.filter(|_| ALL.iter().all(|(known, ..)| *known != name)) {
        Some(skill) => {
            let mut message = files.attach(typed)?;
            files.attach_skill(skill, &mut message).and_then(|()| send(message))
        }
        None if bare == "plan" => {
            Ok(ChatInput::Plan((!rest.is_empty()).then(|| files.attach(rest)).transpose()?))
        }
        None if bare.chars().all(|c| c.is_ascii_alphabetic()) => understand(&name, rest),
        None => send(files.attach(typed)?),
    }
}

fn understand(name: &str, rest: &str) -> Result<ChatInput, String> {
    let mut words = Vec::from_iter(rest.split_whitespace());
    let is_a_restore = matches!(name, "/undo" | "/redo" | "/rewind");
    let mut has =
        |flag: &str| is_a_restore && words.extract_if(.., |word| *word == flag).count() > 0;
    let (skip_conflicts, rewinds) = (has("--skip-conflicts"), has("--rewind") || name == "/rewind");
    let restore = |target| match rewinds {
        true => CommandOnRun::Rewind { target, skip_conflicts },
        false => CommandOnRun::Restore { target, skip_conflicts },
    };
    let call = |id: &str| id.parse().map_err(|error| format!("{error}; /checkpoints lists them"));
    let word = words.first().map(|word| (*word).to_owned());
    Ok(ChatInput::Work(ChatWork::Command(match (name, words.as_slice()) {
        ("/help", []) => return Ok(ChatInput::Help),
        ("/exit", []) => return Ok(ChatInput::Exit),
        ("/permission", [] | [_]) => {
            let mode = serde_json::from_value(word.into());
            return Ok(ChatInput::Permission(
                mode.map_err(|_| "the modes are ask, assisted and full")?,
            ));
        }
        ("/status", []) => CommandOnRun::Status,
        ("/diff", []) => CommandOnRun::Diff(None),
        ("/diff", [id]) => CommandOnRun::Diff(Some(call(id)?)),
        ("/checkpoints", []) => CommandOnRun::Checkpoints,
        ("/undo" | "/rewind", []) => restore(RestoreTarget::LastMessage),
        ("/undo" | "/rewind", ["all"]) => restore(RestoreTarget::Start),
        ("/undo" | "/rewind", [id]) => restore(RestoreTarget::Call(call(id)?)),
        ("/redo", []) if !rewinds => restore(RestoreTarget::Redo),
        ("/check", []) => CommandOnRun::Check,
        ("/model", [] | [_]) => CommandOnRun::Model(word),
        ("/apply", []) => CommandOnRun::Apply { with_conflicts: false },
        ("/apply", ["--with-conflicts"]) => CommandOnRun::Apply { with_conflicts: true },
        ("/grants", []) => CommandOnRun::Grants(None),
        ("/grants", ["revoke", _, ..]) => {
            CommandOnRun::Grants(rest.strip_prefix("revoke").map(Into::into))
        }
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
    })))
}
