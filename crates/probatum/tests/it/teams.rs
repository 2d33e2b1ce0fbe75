//! Agents, workflows and loops, with a simulated model.

mod agents;
mod loops;
mod workflows;

use probatum_testkit::Answer;
use serde_json::Value;

use crate::world::*;

fn says<const N: usize>(replies: [&str; N]) -> [Answer; N] {
    replies.map(Answer::text)
}

impl Played {
    /// What each request's conversation began with.
    fn inputs(&self) -> Vec<String> {
        self.requests.iter().map(|request| request.user_texts().remove(0)).collect()
    }
}

/// One field of each event of a kind, in all parts of the newest run.
fn on_record(world: &World, kind: &str, field: &str) -> Vec<String> {
    let events = world.probatum(&["show", "last", "--json"]).json_lines();
    let of_kind = events.iter().filter(|event| event["type"] == kind);
    of_kind
        .filter_map(|event| event.pointer(field).and_then(Value::as_str).map(str::to_owned))
        .collect()
}

/// Plays `answers` once for each of them, with a kill while that one is awaited, and then a resume.
fn with_a_kill_at_each(config: &str, answers: &[Answer], judge: impl Fn(&World, &Played)) {
    for moment in 0..answers.len() {
        let mut answers = answers.to_vec();
        answers.insert(moment, Answer::stall());
        let (world, server) = (World::new().configured(config), serve(answers));
        let live = Live::start(&mut world.run_command(&server, FULL));
        server.wait_for_requests(moment + 1);
        live.kill();
        let mut played = world.resume(&server, &[]);
        let lost = played.requests.remove(moment);
        assert_eq!(lost.body, played.requests[moment].body, "after a kill at {moment}");
        judge(&world, &played);
    }
}
