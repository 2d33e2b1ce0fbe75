//! What a prompt's hook costs in a large project.

use std::time::Duration;

use serde_json::json;

use super::Bench;
use crate::Result;
use crate::benchmarks::speed::process::{self, Watch};
use crate::benchmarks::speed::project;
use crate::benchmarks::speed::report::{Samples, Target, judge};

const TURN: &str = r#"for event in "$@"; do echo "$event" | "$0" hook run claude; done"#;

impl Bench {
    pub(super) fn hook(&self) -> Result<()> {
        let (large, size) = self.large()?;
        let probatum = self.at_home_in(&large)?;
        let events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"].map(|name| {
            json!({ "hook_event_name": name, "session_id": "bench", "cwd": large }).to_string()
        });
        let git_status = || process::run(&mut project::git(&large, &["status"]), Watch::Time);
        git_status()?;
        let [mut prompt, mut checkpoint, mut stop, mut allowed] = <[Samples; 4]>::default();
        for _ in 0..self.options.rounds {
            let mut turn = process::command("sh");
            turn.args(["-c", TURN]).arg(&self.options.binary).args(&events);
            turn.env("HOME", probatum.home()).env("PROBATUM_HOME", probatum.state());
            let answers = process::run(&mut turn, Watch::Time)?.lines;
            if answers.len() != events.len() || answers.iter().any(|(_, answer)| answer != "{}") {
                return Err(format!("a hook could not do its job: {answers:?}").into());
            }
            prompt.time(answers[0].0);
            checkpoint.time(answers[1].0);
            stop.time(answers[3].0 - answers[2].0);
            allowed.time(2 * git_status()?.took + Duration::from_millis(50));
        }
        let limit = "Twice `git status`, and 50 ms";
        judge(&format!("A prompt's hook in {size}"), &prompt, limit, &allowed, Target::AtMost(1.0));
        let [checkpoint, stop] = [checkpoint, stop].map(|samples| samples.to_string());
        println!("| From the prompt until a tool may start | {checkpoint} | | | | |");
        println!("| The stop of a turn that changed nothing | {stop} | | | | |");
        Ok(())
    }
}
