use std::io::ErrorKind;
use std::net::TcpListener;

use probatum_testkit::Answer;
use serde_json::json;

use super::door::{Door, full};
use crate::world::*;

through_every_door!(
    a_denial_stops_its_batch,
    a_denial_stops_its_workflow,
    partial_success_hides_no_denial,
    a_path_escape_fails_closed,
    network_denial_holds,
    an_approval_shows_its_target_and_risk,
);

const RULE: &str = "permissions: {deny: ['write(locked)']}";

fn writes<const N: usize>(paths: [&str; N]) -> Answer {
    Answer::calls(paths.map(|path| ("write", json!({ "path": path, "content": "x" }))))
}

fn a_denial_stops_its_batch(door: Door) {
    let world = World::new().configured(RULE);
    let ended = door.play(&world, full(), [writes(["locked", "later"]), writes(["last"]), done()]);
    ended.assert_is(["paused", "denied", "unproven"]);
    assert_eq!(ended.endings(), ["denied", "blocked"]);
    assert_eq!((world.shell("ls"), ended.requests.len()), (String::new(), 1));
}

fn a_denial_stops_its_workflow(door: Door) {
    let steps = "workflow: [{id: a, type: prompt, input: a}, {id: b, type: prompt, input: b}]";
    let world = World::new().configured(&format!("{RULE}\n{steps}"));
    let ended = door.play(&world, full(), [writes(["locked"]), writes(["later"]), done(), done()]);
    ended.assert_is(["paused", "denied", "unproven"]);
    assert_eq!(ended.each("step_started", "step").len(), 1);
    assert_eq!((world.shell("ls"), ended.requests.len()), (String::new(), 1));
}

fn partial_success_hides_no_denial(door: Door) {
    let world = World::new().configured(RULE);
    let options = json!({ "permission": "full", "checks": ["test -e free"] });
    let ended = door.play(&world, options, [writes(["free", "locked"]), done()]);
    ended.assert_is(["paused", "denied", "unproven"]);
    assert_eq!((ended.endings(), world.shell("ls").as_str()), (vec!["ok", "denied"], "free\n"));
    assert_has(&ended.shown, "write(locked)");
}

fn a_path_escape_fails_closed(door: Door) {
    let world = World::new();
    world.shell("mkdir ../outside; ln -s ../outside link");
    let command = "echo x > ../outside/a || echo x > link/b";
    for path in ["../outside/c", "link/d"] {
        let ended = door.play(&world, full(), [bash(command), write(path, "x"), done()]);
        ended.assert_is(["paused", "denied", "unproven"]);
        assert_eq!(ended.endings(), ["command_failed", "denied"]);
        assert_eq!(ended.each("security_finding", "kind"), ["path_escape"]);
    }
    assert_eq!(world.shell("ls ../outside"), "");
}

fn network_denial_holds(door: Door) {
    let world = World::new().configured("permissions: {network: deny}");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!("echo x > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let asking = Answer::call("bash", json!({ "command": command, "network": true }));
    let ended = door.play(&world, full(), [bash(&command), asking, done()]);
    ended.assert_is(["paused", "denied", "unproven"]);
    assert_eq!(ended.endings(), ["command_failed", "denied"]);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    world.shell(&command);
    assert!(listener.accept().is_ok(), "outside the sandbox, the command connects");
}

fn an_approval_shows_its_target_and_risk(door: Door) {
    let (world, server) = (World::new(), serve([bash("touch made"), done()]));
    let mut visit = door.start(&world, &server, json!({ "asks": true }));
    let question = visit.question();
    for part in ["touch made", "the project's root", "runs a command in the sandbox, offline"] {
        assert_has(&question, part);
    }
    assert!(!world.has("made"));
    visit.approve().end().assert_is(["succeeded", "completed", "unproven"]);
    assert!(world.has("made"));
}
