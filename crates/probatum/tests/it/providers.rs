//! Providers as they behave, and what a model is shown. Every provider here is simulated.

mod addresses;
mod delegate;
mod long_run;
mod options;
mod replies;
mod shown;

use probatum_testkit::{Answer, Api, ModelServer};
use serde_json::{Value, json};

use crate::world::*;

/// A chat-completions turn that is made of these deltas.
fn turn_of(deltas: &[Value], finish_reason: &str) -> Answer {
    let chunks = deltas.iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    Answer::events(
        chunks.chain([json!({ "choices": [{ "delta": {}, "finish_reason": finish_reason }] })]),
    )
}

impl World {
    /// `probatum run` with `--model`, and no base URL but the one in `flags`.
    fn run_as(&self, model: &str, server: &ModelServer, flags: &[&str]) -> Played {
        let run = ["run", "do the task", "--json", "--permission", "full", "--model", model];
        Played::of(self.probatum(&[&run, flags].concat()), server)
    }
}

/// A server, and a run of `model` against it.
fn play_as(
    world: &World,
    model: &str,
    api: Api,
    answers: impl IntoIterator<Item = Answer>,
) -> Played {
    let server = ModelServer::start(api, answers);
    world.run_as(model, &server, &["--base-url", &server.base_url()])
}
