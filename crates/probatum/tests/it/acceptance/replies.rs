use probatum_testkit::Answer;
use serde_json::json;

use super::door::{Door, PROMPT};
use crate::world::*;

through_every_door!(
    a_plain_reply_succeeds_unproven,
    consecutive_tool_results_reach_the_model_in_order
);

fn a_plain_reply_succeeds_unproven(door: Door) {
    let ended = door.play(&World::new(), json!({}), [Answer::text("Forty-two.")]);
    ended.assert_is(["succeeded", "completed", "unproven"]);
    assert_has(&ended.shown, "Forty-two.");
    assert_has(&ended.shown, "unproven");
    assert_has(ended.requests[0].user_texts().concat(), PROMPT);
}

fn consecutive_tool_results_reach_the_model_in_order(door: Door) {
    let world = World::with(&[("a", "first"), ("b", "second"), ("c", "third")]);
    let both = Answer::calls(["a", "b"].map(|path| ("read", json!({ "path": path }))));
    let ended = door.play(&world, json!({}), [both, read("c"), done()]);
    ended.assert_is(["succeeded", "completed", "unproven"]);
    let results = ended.results();
    assert_eq!(results.len(), 3);
    for (result, content) in results.iter().zip(["first", "second", "third"]) {
        assert_has(&result["content"], content);
    }
}
