use std::sync::mpsc;

use serde_json::Value;

use super::*;

/// Starts work that outlasts its caller's patience, and returns what lands it with a result.
fn overdue(flights: &Arc<Flights>, call: &str, changes: bool) -> impl FnOnce(Value) {
    let (release, released) = mpsc::channel();
    let late =
        flights.fly(identity(call), changes, &Cancel::default(), &Line::default(), move |_| {
            released.recv().unwrap()
        });
    assert!(matches!(late, Err(Refusal(ErrorKind::StillWorking, _))), "{late:?}");
    let number = flights.board.lock().last;
    move |result| {
        release.send(Reply::from(result)).unwrap();
        let mut board = flights.board.lock();
        flights.landed.wait_while(&mut board, |board| !board.flights[&number].is_unclaimed());
    }
}

fn identity(call: &str) -> Identity {
    Identity { session: Some(RunId([1; 6])), call: Digest::of(call) }
}

fn join(flights: &Arc<Flights>, call: &str) -> Option<Value> {
    flights
        .fly(identity(call), true, &Cancel::default(), &Line::default(), |_| {
            json!("started again").into()
        })
        .ok()
        .map(|reply| reply.result)
}

#[test]
fn the_identical_call_gets_the_result_of_overdue_work() {
    let flights = Flights::new(Duration::ZERO);
    let finish = overdue(&flights, "finish", true);
    assert_eq!(join(&flights, "finish"), None);
    assert_eq!(flights.board.lock().last, 1);
    finish("pass".into());
    overdue(&flights, "read", false)(Value::Null);
    overdue(&flights, "edit", true)(Refusal::busy().into_reply().result);
    assert_eq!(join(&flights, "finish"), Some("pass".into()));
}

#[test]
fn a_change_that_waited_behind_overdue_work_makes_its_result_stale() {
    let flights = Flights::new(Duration::ZERO);
    let (finish, edit) = (overdue(&flights, "finish", true), overdue(&flights, "edit", true));
    finish("pass".into());
    edit(Value::Null);
    assert!(flights.collect(identity("finish")).is_none());
    overdue(&flights, "finish", true)("fail".into());
    assert_eq!(flights.collect(identity("finish")).unwrap().result, "fail");
}

#[test]
fn other_work_never_makes_an_overdue_change_run_twice() {
    let flights = Flights::new(Duration::ZERO);
    overdue(&flights, "bash", true)(json!({ "job_id": "j1" }));
    overdue(&flights, "read", false)(json!({ "content": "old" }));
    overdue(&flights, "edit", true)(Value::Null);
    assert_eq!(join(&flights, "bash"), Some(json!({ "job_id": "j1", "advice": OVERTAKEN })));
    assert!(flights.board.lock().flights.values().all(|flight| flight.changes));
}
