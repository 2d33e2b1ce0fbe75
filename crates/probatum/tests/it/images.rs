//! `--image`, and `read` on an image.

mod files;
mod history;

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use probatum_testkit::{Answer, Api, ModelServer, ReceivedRequest};
use serde_json::json;

use crate::users::everywhere;
use crate::world::*;

everywhere![an_image_that_a_command_drew_is_seen];

fn encoded(pixels: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    pixels.into().write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}

/// A PNG that a test can tell from others by its shade.
pub(crate) fn plain(shade: u8, side: u32) -> Vec<u8> {
    encoded(RgbImage::from_pixel(side, side, Rgb([shade; 3])), ImageFormat::Png)
}

fn seen_in(request: &ReceivedRequest) -> Vec<DynamicImage> {
    request.images().iter().map(|image| image::load_from_memory(&image.data).unwrap()).collect()
}

fn shades_in(request: &ReceivedRequest) -> Vec<u8> {
    seen_in(request).iter().map(|image| image.as_bytes()[0]).collect()
}

fn reading(paths: impl IntoIterator<Item = impl ToString>) -> Answer {
    Answer::calls(paths.into_iter().map(|path| ("read", json!({ "path": path.to_string() }))))
}

#[test]
fn images_reach_the_model_in_each_format_and_survive_a_resume() {
    for (api, format) in FORMATS {
        let world = speaking(format);
        for (path, shade) in [("../shot.png", 1), ("a.png", 2), ("b", 3), ("../later.png", 4)] {
            world.write(path, plain(shade, 8));
        }
        let server = ModelServer::start(api, [reading(["a.png", "state", "b"]), done(), done()]);
        let played = world.against(&server, &["--image", "../shot.png"]);
        played.assert_ended("succeeded", "completed", 0);
        assert_eq!(shades_in(&played.requests[0]), [1], "{format}");
        assert_eq!(played.results()[0]["image"]["media_type"], "image/png");

        world.shell("rm ../shot.png a.png b");
        let resumed = world.resume(&server, &["and now?", "--image", "../later.png"]);
        resumed.assert_ended("succeeded", "completed", 0);
        let [_, before, after] = &resumed.requests[..] else { panic!("{format}") };
        assert!(after.history().starts_with(before.history()), "{format}");
        assert_eq!(shades_in(after), [1, 2, 3, 4], "{format}");
        let in_results = Vec::from_iter(after.images().iter().map(|image| image.is_in_result));
        let can_be = api != Api::OpenaiCompletions;
        assert_eq!(in_results, [false, can_be, can_be, false], "{format}");
    }
}

#[test]
fn gemini_2_gets_a_tools_image_after_the_results() {
    let world = speaking("gemini");
    world.write("a.png", plain(7, 8));
    let server = ModelServer::start(Api::Gemini, [reading(["a.png", "state"]), done()]);
    let model = ["--model", "mock/gemini-2.5-pro", "--base-url", &server.base_url()];
    assert_eq!(world.probatum(&[&["run", "look"], &model[..]].concat()).code, 0);
    let request = &server.requests()[1];
    assert_eq!(shades_in(request), [7]);
    assert_has(&request.user_texts()[1], "tool output");
}

fn an_image_that_a_command_drew_is_seen(world: World) {
    world.write("../shot.png", plain(1, 8));
    let draw = format!("echo {} | base64 -d >plot.png", STANDARD.encode(plain(9, 8)));
    let flags = [FULL, &["--image", "../shot.png"]].concat();
    let played = world.play(&flags, [bash(&draw), read("plot.png"), done()]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(shades_in(&played.requests[2]), [1, 9]);
}

#[test]
fn an_image_is_a_body_which_no_event_or_proof_holds_and_gc_keeps() {
    let world = World::new();
    world.write("../shot.png", plain(1, 64));
    world.write("a.png", plain(2, 64));
    let server = serve([read("a.png"), done(), done()]);
    let played = world.against(&server, &["--image", "../shot.png"]);
    let sent = played.requests[1].images();

    let named = [&played.events[0]["images"][0], &played.events_of("call_finished")[0]["image"]];
    for (named, sent) in named.iter().zip(&sent) {
        let sha256 = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&sent.data));
        let body = json!({ "media_type": "image/png", "width": 64, "height": 64, "sha256": sha256, "bytes": sent.data.len() });
        assert_eq!(**named, body);
    }
    world.json(&["export", "last", "-o", "../proof.json"], 0);
    let envelope: serde_json::Value = serde_json::from_str(&world.read("../proof.json")).unwrap();
    let payload =
        String::from_utf8(STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap()).unwrap();
    assert_has(&payload, "image/png");
    assert_lacks(&payload, &STANDARD.encode(&sent[0].data[..6]));
    assert_eq!(world.probatum(&["verify", "../proof.json"]).code, 2);

    world.json(&["gc"], 0);
    assert_eq!(world.resume(&server, &["again"]).requests[2].images(), sent);
}

#[test]
fn every_step_of_a_workflow_is_shown_the_prompts_images() {
    let step = |id| json!({ "id": id, "type": "prompt", "agent": "main", "input": "{{prompt}}" });
    let world = World::new();
    world.write(
        "../flow.json",
        json!({ "agents": { "main": {} }, "workflow": [step("a"), step("b")] }).to_string(),
    );
    world.write("shot.png", plain(5, 8));
    let played = world.play(&["--config", "../flow.json", "--image", "shot.png"], [done(), done()]);
    assert_eq!(Vec::from_iter(played.requests.iter().map(shades_in)), [[5], [5]]);
}

#[test]
fn a_denied_image_is_not_shown() {
    let world = World::new().configured("permissions: {deny: ['read(private.png)']}");
    world.write("private.png", plain(1, 8));
    let server = serve([read("private.png"), done()]);
    world.against(&server, &[]).assert_ended("paused", "denied", 2);
    assert_eq!(world.resume(&server, &["go on"]).requests[1].images(), []);
}
