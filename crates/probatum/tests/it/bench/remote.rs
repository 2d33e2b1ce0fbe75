//! The six cases through a runner, on a server that has another.

use serde_json::json;

use super::{CASES, CSV, Driver, JOIN, MISSING, MIXED, ONCE, REPAIR, drive};
use crate::mcp::client::ok;
use crate::remote::Hub;
use crate::world::World;

fn play(case: &str, it: &mut Driver<'_>) {
    match case {
        MIXED => it.sort_files(),
        CSV => it.merge_with(|script| script),
        REPAIR => {
            it.run_script();
            it.repair();
        }
        JOIN => {
            it.start_job().make_line().close_job().join_job();
        }
        MISSING => drop(it.finish(&["missing-result.csv"])),
        _ => {
            let stale = it.fall_behind();
            it.be_refused("after", stale).catch_up();
        }
    }
}

#[test]
fn all_six_cases_pass_strictly_through_a_runner() {
    let (hub, elsewhere) = (Hub::start(), World::new());
    let _other = hub.enrol_in(&elsewhere, "other", &[]);
    for case in CASES {
        let report = drive(case, ONCE, |it| {
            let path = it.told["WORKSPACE"].clone();
            it.take_on_environment();
            let _runner = hub.enrol_in(it.world, case, &["--permission", "full", &path]);
            let begun =
                it.host.insert(hub.host()).enter(json!({ "client_id": case, "path": path }));
            it.claim["session_id"] = ok(begun)["session_id"].take();
            play(case, it);
        });
        assert_eq!(report["strict_passed"], true, "{report:#}");
    }
}
