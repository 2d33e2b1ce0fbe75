//! A host that makes the right calls, with no model.

use probatum_runtime::Failure;
use serde_json::{Value, json};

use crate::built_in_drivers::McpServerProcess;
use crate::{CallMode, CaseKind, DriverClaim, HandOverFile, Manifest, Status};

type Call = (&'static str, Value);

struct Session<'a> {
    server: &'a McpServerProcess<'a>,
    id: Value,
}

pub(crate) fn play(server: &McpServerProcess<'_>) -> Result<DriverClaim, Failure> {
    let instructions = server.instructions;
    let case = Manifest::get().case(&instructions.case_id);
    let case = case.ok_or_else(|| Failure::usage("no such case"))?;
    let projects = server.call("list_projects", &json!({}))?;
    let selector = json!({
        "client_id": projects["projects"][0]["client_id"],
        "path": instructions.workspace,
        "instruction": instructions.prompt,
    });
    let session =
        Session { server, id: server.call("work_on_project", &selector)?["session_id"].take() };
    let python = |source: &str| ("exec", json!({ "argv": ["python3", "-c", source] }));
    let finish = |outputs: Value| ("finish", json!({ "summary": "Done.", "outputs": outputs }));
    let (script, results) = (python(&instructions.fixture_command), &case.results);
    match &case.task {
        CaseKind::Transfers { copies } => {
            let transfer = |(from, to)| {
                ("transfer_artifact", json!({ "source_path": from, "destination_path": to }))
            };
            session.step(copies.iter().map(transfer).chain([script]))?;
        }
        CaseKind::Outputs => {
            session.step([script, finish(json!(Vec::from_iter(results.keys())))])?;
        }
        CaseKind::Repair { .. } => {
            session.step([script])?;
            session.step([python(&instructions.fixture_repair)])?;
        }
        CaseKind::Join { .. } => {
            let mut start = script;
            (start.1["interactive"], start.1["wait_secs"]) = (true.into(), 0.into());
            let write = |(path, text)| ("write", json!({ "path": path, "content": text }));
            let writes = results.iter().map(write);
            let job = session.step([start].into_iter().chain(writes))?["job_id"].take();
            let close = ("job_input", json!({ "job_id": job, "close": true }));
            session.step([close, ("job_wait", json!({ "job_ids": [job] }))])?;
        }
        CaseKind::Stale { path, old_text, new_text, .. } => {
            let read = || session.step([("read", json!({ "path": path }))]);
            let edit = |read: Value| {
                let revision = &read["read_revision"];
                let edit = json!({ "path": path, "old_text": old_text, "new_text": new_text, "expected_read_revision": revision });
                session.step([("edit", edit)])
            };
            let first = read()?;
            server.hand_over(HandOverFile::FirstRead, HandOverFile::ExternalWritten)?;
            edit(first)?;
            server.hand_over(HandOverFile::StaleRejected, HandOverFile::RejectionChecked)?;
            edit(read()?)?;
        }
        CaseKind::Missing { path } => {
            session.step([finish(json!([path]))])?;
        }
    }
    Ok(DriverClaim { status: Status::Pass, session_id: serde_json::from_value(session.id).ok() })
}

impl Session<'_> {
    /// Makes calls that need none of each other's results, in order, and returns the first one's.
    fn step(&self, calls: impl IntoIterator<Item = Call>) -> Result<Value, Failure> {
        let send = |(tool, mut arguments): Call| {
            arguments["session_id"] = self.id.clone();
            self.server.call(tool, &arguments)
        };
        let mut results = if self.server.instructions.lane == CallMode::CodeMode {
            let statement = |(tool, arguments): Call| format!("await tools.{tool}({arguments})");
            let made = Vec::from_iter(calls.into_iter().map(statement));
            send(("run_code", json!({ "source": format!("return [{}]", made.join(", ")) })))?["result"].take()
        } else {
            calls.into_iter().map(send).collect::<Result<_, _>>()?
        };
        Ok(results.get_mut(0).map(Value::take).unwrap_or_default())
    }
}
