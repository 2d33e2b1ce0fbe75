//! Images in a long history, and with a model that takes none.

use probatum_testkit::{Answer, Api, ModelServer, ReceivedRequest};
use serde_json::json;

use super::{plain, reading, shades_in};
use crate::world::*;

/// Files that are named by their shade.
fn gallery(world: World, count: u8, side: u32) -> World {
    (0..count).for_each(|shade| world.write(&shade.to_string(), plain(shade, side)));
    world
}

/// A provider that refuses every image, as llama.cpp does for a model that has no vision.
fn blind(mut answer: impl FnMut(&ReceivedRequest) -> Answer + Send + 'static) -> ModelServer {
    ModelServer::with(Api::OpenaiCompletions, move |request| match request.images().len() {
        0 => answer(request),
        _ => Answer::status(500, json!({ "error": { "message": "image input is not supported" } })),
    })
}

#[test]
fn images_count_against_the_window_by_their_pixels_and_the_users_outlast_a_summary() {
    let config = "provider: {id: mock, contextWindow: 8000}";
    // Each takes 654 tokens, and few bytes.
    let world = gallery(World::new().configured(config), 13, 700);
    let server = ModelServer::with(Api::OpenaiCompletions, |request| match request.index {
        turn @ ..12 => read(&(turn + 1).to_string()),
        _ => done(),
    });
    let played = world.against(&server, &["--image", "0"]);
    played.assert_ended("succeeded", "completed", 0);
    assert!(played.events_of("context_compacted").iter().any(|cut| cut["summary"].is_object()));
    for (turn, request) in played.requests.iter().enumerate() {
        let shades = shades_in(request);
        assert_eq!((shades[0], shades[shades.len() - 1]), (0, turn as u8));
        assert!(shades.len() <= 6, "{shades:?}");
    }
    let resumed = world.resume(&server, &["again"]);
    assert_eq!(shades_in(resumed.requests.last().unwrap())[0], 0);
}

#[test]
fn a_request_holds_at_most_sixteen_images() {
    let world = gallery(World::new(), 30, 4);
    let server = serve([reading(1..11), reading(11..30), done(), done()]);
    let played = world.against(&server, &["--image", "0"]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(shades_in(&played.requests[1]), Vec::from_iter(0..11));
    assert_eq!(shades_in(&played.requests[2]), Vec::from_iter([0].into_iter().chain(11..26)));
    assert_has(&played.results()[0], "read the file to see it again");
    assert_has(&played.results()[28], "one turn has read too many");

    let resumed = world.resume(&server, &[&["and these?"][..], &["--image=1"; 8]].concat());
    assert_eq!(shades_in(&resumed.requests[3]), [1; 8]);
    assert_has(&resumed.requests[3].user_texts()[0], "left out");
}

#[test]
fn a_model_without_vision_goes_on_without_the_image_that_it_read() {
    let world = gallery(World::new(), 1, 4);
    let server = blind(|request| if request.index == 0 { read("0") } else { done() });
    let played = world.against(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!((played.requests.len(), played.events_of("images_withdrawn").len()), (3, 1));
    assert_has(&played.results()[0], "the provider refused");

    let resumed = world.resume(&server, &["more"]);
    assert!(resumed.requests[3].history().starts_with(resumed.requests[2].history()));
}

#[test]
fn the_users_image_is_never_dropped_to_please_a_model() {
    let world = gallery(World::new(), 1, 4);
    let played = world.against(&blind(|_| done()), &["--image", "0"]);
    played.assert_ended("failed", "provider_error", 1);
    assert_has(&played.result["detail"], "resume with a --model");

    let sighted = serve([done()]);
    let resumed =
        world.resume(&sighted, &["--model", "mock/sighted", "--base-url", &sighted.base_url()]);
    resumed.assert_ended("succeeded", "completed", 0);
    assert_eq!(shades_in(&resumed.requests[0]), [0]);
}
