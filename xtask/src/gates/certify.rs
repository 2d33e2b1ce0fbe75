//! Tries a live model through the worker, as an SDK would. Nothing simulated counts.

mod worker;

use std::path::PathBuf;

use serde_json::{Value, json};
use worker::{Request, Transcript};

use super::evidence::{self, Evidence};
use super::fail_if_any;
use crate::Result;
use crate::repository::{self, Revision};

const NAME: &str = "live";
/// Some 40,000 tokens.
const LONG_PROMPT_LINES: usize = 3000;

type Case = (&'static str, fn(&Candidate<'_>) -> Result);

const CASES: [Case; 7] = [
    ("streaming", streaming),
    ("tool calls", tool_calls),
    ("structured results", structured_results),
    ("multi-turn state", multi_turn_state),
    ("abort", abort),
    ("error mapping", error_mapping),
    ("long context", long_context),
];

struct Candidate<'a> {
    binary: PathBuf,
    model: &'a str,
    base_url: Option<&'a str>,
    /// Holds an empty project, and a state directory of its own.
    scratch: PathBuf,
}

pub(crate) fn run(model: &str, base_url: Option<&str>) -> Result {
    let (provider, _) = model.split_once('/').ok_or("name the model as PROVIDER/MODEL")?;
    if provider.trim().eq_ignore_ascii_case("scripted") {
        return Err("a simulated model certifies nothing".into());
    }
    evidence::withdraw(NAME)?;
    let (revision, scratch) = (Revision::current()?, tempfile::tempdir()?);
    let candidate = Candidate {
        binary: repository::binary()?,
        model,
        base_url,
        scratch: scratch.path().to_owned(),
    };
    let faults = CASES.iter().filter_map(|(title, case)| {
        let fault = case(&candidate).err();
        println!("{title:<20}{}", if fault.is_some() { "failed" } else { "passed" });
        fault.map(|fault| format!("{title}: {fault}"))
    });
    fail_if_any(faults.collect())?;
    // Anything can answer at an address of the caller's choice, and so at a local provider's.
    let endpoint = candidate.ask("Say yes.").finish()?.endpoint();
    if base_url.is_some() || !endpoint.starts_with("https://") {
        println!(
            "{endpoint} is no hosted provider's own address, so this is no evidence for a release"
        );
        return Ok(());
    }
    let passed = CASES.map(|(title, _)| title.to_owned()).into();
    Evidence { revision, subject: format!("{model} at {endpoint}"), passed, recording: None }
        .keep(NAME)
}

fn require(holds: bool, otherwise: &str, transcript: &Transcript) -> Result {
    if holds { Ok(()) } else { Err(format!("{otherwise}; {}", transcript.gist()).into()) }
}

/// No model can guess it.
fn code() -> String {
    fastrand::u32(100_000..1_000_000).to_string()
}

fn streaming(candidate: &Candidate<'_>) -> Result {
    let said = candidate
        .ask("Without any tool, write the numbers from 1 to 150, separated by spaces.")
        .succeed()?;
    let pieces: Vec<_> = said.of("text").filter_map(|piece| piece["text"].as_str()).collect();
    require(pieces.len() > 1, "the reply came in one piece", &said)?;
    require(pieces.concat().contains("99 100 101"), "the pieces do not make the reply", &said)?;
    require(said.result["usage"]["tokens_known"] == true, "no usage was reported", &said)
}

fn tool_calls(candidate: &Candidate<'_>) -> Result {
    let codes = [("amber", code()), ("birch", code())];
    let parameters = json!({ "type": "object", "properties": { "door": { "type": "string" } }, "required": ["door"] });
    let look_up = |arguments: &Value| {
        json!(codes.iter().find(|(door, _)| arguments["door"] == *door).map(|(_, code)| code))
    };
    let asked = candidate.ask(
        "Get the codes of the doors amber and birch with the tool door_code, and tell me both.",
    );
    let said = asked.with_tool("door_code", parameters, &look_up).succeed()?;
    require(
        codes.iter().all(|(_, code)| said.text().contains(code)),
        "a tool's result is not in the answer",
        &said,
    )
}

fn structured_results(candidate: &Candidate<'_>) -> Result {
    let (receipt, sent) = (
        code(),
        json!({ "urgent": true, "items": [{ "name": "bolt", "count": 3 }, { "name": "nut", "count": 12 }] }),
    );
    let item = json!({ "type": "object", "properties": { "name": { "type": "string" }, "count": { "type": "integer" } }, "required": ["name", "count"] });
    let parameters = json!({
        "type": "object",
        "properties": { "urgent": { "type": "boolean" }, "items": { "type": "array", "items": item } },
        "required": ["urgent", "items"],
    });
    let order = |arguments: &Value| json!({ "order": { "receipts": [(*arguments == sent).then_some(&receipt)] } });
    let asked = candidate.ask("With the tool order, place one urgent order for 3 of `bolt` and then 12 of `nut`. Tell me its receipt.");
    let said = asked.with_tool("order", parameters, &order).succeed()?;
    require(
        said.text().contains(&receipt),
        "nested arguments, or a nested result, went wrong",
        &said,
    )
}

fn multi_turn_state(candidate: &Candidate<'_>) -> Result {
    let code = code();
    let first = candidate
        .ask(&format!("Remember the code {code}. Use no tool, and only say that you will."))
        .succeed()?;
    let said = candidate.go_on(&first, "What was the code?").succeed()?;
    require(said.text().contains(&code), "the earlier turn is forgotten", &said)
}

fn abort(candidate: &Candidate<'_>) -> Result {
    let asked =
        candidate.ask("Without any tool, write the numbers from 1 to 2000, separated by spaces.");
    let said = Request { aborts_at_first_text: true, ..asked }.finish()?;
    require(said.result["outcome"] == "aborted", "the run was not aborted in mid-reply", &said)?;
    candidate.go_on(&said, "Leave the numbers, and only say yes.").succeed().map(drop)
}

fn error_mapping(candidate: &Candidate<'_>) -> Result {
    let provider = candidate.model.split('/').next().unwrap_or_default();
    let unknown = Candidate {
        model: &format!("{provider}/no-such-model"),
        binary: candidate.binary.clone(),
        scratch: candidate.scratch.clone(),
        ..*candidate
    };
    let said = unknown.ask("Say yes.").finish()?;
    require(
        said.result["reason"] == "provider_error",
        "an unknown model is not a provider_error",
        &said,
    )?;
    let said = Request { spoils_keys: true, ..candidate.ask("Say yes.") }.finish()?;
    require(said.result["reason"] == "unauthorised", "a wrong key is not unauthorised", &said)
}

fn long_context(candidate: &Candidate<'_>) -> Result {
    let codes: Vec<_> = (0..LONG_PROMPT_LINES).map(|_| code()).collect();
    let list: String = codes
        .iter()
        .enumerate()
        .map(|(door, code)| format!("Door {door} has the code {code}.\n"))
        .collect();
    let door = LONG_PROMPT_LINES / 3;
    let said = candidate
        .ask(&format!("{list}\nWithout any tool: what is the code of door {door}?"))
        .succeed()?;
    require(
        said.text().contains(&codes[door]),
        "a line in the middle of a long prompt is lost",
        &said,
    )
}
