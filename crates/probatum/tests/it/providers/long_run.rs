//! A long run under each provider's rules, whose requests are held to the types of the provider's own SDK.

use std::collections::BTreeSet;
use std::io::Cursor;

use probatum_testkit::{Answer, Api, ModelServer};
use serde_json::json;

use crate::world::*;

const TURNS: usize = 500;
const KILLED_AT: usize = 260;

fn goes_on(provider: &str, api: Api, format: &str) {
    let mut picture = Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut picture, image::ImageFormat::Png).unwrap();
    let world = World::with(&[("text", &"some words of text\n".repeat(TURNS + 20))]).configured(&format!(
        "provider: {{id: {provider}, api: {format}, contextWindow: 32000}}\noptions: {{thinkingLevel: minimal}}\nruntime: {{maxTurns: 600}}"
    ));
    let server = ModelServer::with(api, |request| {
        let answer = match request.index {
            KILLED_AT => return Answer::stall(),
            TURNS.. => done(),
            turn if turn < 60 && turn % 3 == 0 || turn % 100 == 1 => read(&format!("{turn}.png")),
            turn => {
                Answer::call("read", json!({ "path": "text", "start_line": turn + 1, "limit": 12 }))
            }
        };
        // Chat completions have no reasoning that OpenAI's own types know.
        if request.api == Api::OpenaiCompletions {
            answer
        } else {
            answer.with_reasoning("Hm.", &format!("sign{:04}", request.index))
        }
    });
    (0..TURNS).for_each(|turn| world.write(&format!("{turn}.png"), picture.get_ref()));
    let model = if api == Api::OpenaiCompletions { "openai/gpt-5.4" } else { provider };
    let flags = [
        "run",
        "look at it all",
        "--model",
        model,
        "--base-url",
        &server.base_url(),
        "--image",
        "0.png",
    ];
    let mut live = Live::start(&mut world.command(&flags));
    (0..KILLED_AT).for_each(|_| drop(live.wait_for("call_finished")));
    server.wait_for_requests(KILLED_AT + 1);
    live.kill();
    let resumed = world.resume(&server, &[]);
    resumed.assert_ended("succeeded", "completed", 0);

    let events = world.probatum(&["show", "last", "--json"]).json_lines();
    let count = |kind: &str| events.iter().filter(|event| event["type"] == kind).count();
    assert_eq!((count("model_replied"), resumed.requests.len()), (TURNS, TURNS + 1));
    assert!(count("context_compacted") >= 3);

    // The first requests, and those on each side of every rewriting of the history.
    let lengths = Vec::from_iter(resumed.requests.iter().map(|it| it.raw_length));
    let shortened = (1..=TURNS).filter(|&turn| lengths[turn] < lengths[turn - 1]);
    let samples = BTreeSet::from_iter(shortened.take(3).flat_map(|it| [it - 1, it]).chain([
        0,
        1,
        2,
        KILLED_AT + 1,
    ]));
    let bodies =
        String::from_iter(samples.iter().map(|&turn| format!("{}\n", resumed.requests[turn].body)));
    world.write("../requests", bodies + "{\"unknown\": 1}\n");
    let python = probatum_testkit::installed("test-runners", "sdks/bin/python");
    let mut validator = world.program(python);
    validator.args(["-c", include_str!("sdk_types.py"), format]);
    let said = Said::from(
        validator.stdin(std::fs::File::open(world.path("../requests")).unwrap()).output().unwrap(),
    );
    assert_eq!((said.out.lines().count(), said.code), (samples.len(), 1), "{:.3000}", said.err);
}

#[test]
fn anthropic() {
    goes_on("anthropic", Api::Anthropic, "anthropic");
}

#[test]
fn openai_responses() {
    goes_on("openai", Api::OpenaiResponses, "openai-responses");
}

#[test]
fn openai_completions() {
    goes_on("openai", Api::OpenaiCompletions, "openai-completions");
}

#[test]
fn gemini() {
    goes_on("gemini", Api::Gemini, "gemini");
}
