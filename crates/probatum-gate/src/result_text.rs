//! A result as a model reads it: plain text that it can copy from, with nothing that it has no use for.
//!
//! The ledger holds the JSON, and each request's history is made from that again. So this depends on nothing else.

use serde_json::{Map, Value};

/// Hashes, ids and counts that only a program needs.
const OF_NO_USE: [&str; 12] = [
    "bytes",
    "dry_run",
    "expected_read_revision",
    "media_type",
    "missing_count",
    "read_revision",
    "sha256",
    "state_changed",
    "task_outcome",
    "total_bytes",
    "tree",
    "verified_count",
];
/// Texts that stand alone, after the other fields.
const BODIES: [&str; 4] = ["content", "diff", "stdout", "answer"];
/// What another program or a script has made, which stays whole.
const DATA: [&str; 2] = ["data", "result"];

type Fields = Map<String, Value>;

/// `json` is the stored result of a call to `tool`.
pub fn result_text(tool: &str, json: &str) -> String {
    let Ok(mut fields) = serde_json::from_str::<Fields>(json) else { return json.to_owned() };
    let is_ok = fields.get("ok") == Some(&true.into());
    match tool {
        "read" => number_lines(&mut fields),
        "grep" => group_by_file(&mut fields),
        // The model has just written what the diff would show.
        "edit" | "write" | "edit_project_files" if is_ok && !fields.contains_key("dry_run") => {
            fields.shift_remove("diff");
            fields.shift_insert(0, "done".into(), true.into());
        }
        _ => {}
    }
    fields.shift_remove("ok");
    let mut lines = Vec::new();
    write(fields, &mut lines);
    if lines.is_empty() { "ok".to_owned() } else { lines.join("\n") }
}

fn write(mut fields: Fields, lines: &mut Vec<String>) {
    if let (Some(kind), Some(message)) =
        (fields.shift_remove("error_kind"), fields.shift_remove("message"))
    {
        lines.push(format!("error ({}): {}", plain(&kind), plain(&message)));
        fields.shift_remove("exit_code");
    }
    // An ended job's id matters only where its log has more.
    let is_whole = !fields.contains_key("omitted_bytes");
    if fields.get("state") == Some(&"exited".into()) {
        fields.retain(|name, _| name != "state" && (name != "job_id" || !is_whole));
    }
    let next = fields.shift_remove("next");
    let bodies = Vec::from_iter(BODIES.iter().filter_map(|name| fields.shift_remove(*name)));
    let errors = fields.shift_remove("stderr");
    fields.into_iter().for_each(|(name, value)| write_field(&name, value, lines));
    lines.extend(bodies.iter().map(plain).filter(|text| !text.is_empty()));
    errors.into_iter().for_each(|errors| write_field("stderr", errors, lines));
    if let Some(Value::Object(mut next)) = next {
        next.retain(|name, value| !value.is_null() && !OF_NO_USE.contains(&name.as_str()));
        lines.push(format!("[If you need more, call it with {}]", Value::from(next)));
    }
}

fn write_field(name: &str, value: Value, lines: &mut Vec<String>) {
    match value {
        _ if DATA.contains(&name) => lines.push(format!("{name}: {value}")),
        _ if OF_NO_USE.contains(&name) => {}
        Value::Null => {}
        Value::String(text) if text.is_empty() => {}
        Value::String(text) if text.contains('\n') => lines.push(format!("{name}:\n{text}")),
        Value::Array(items)
            if items.is_empty() && ["entries", "matches", "paths"].contains(&name) =>
        {
            lines.push(format!("{name}: none"))
        }
        Value::Array(items) => {
            lines.extend((!items.is_empty()).then(|| format!("{name}:")));
            for item in items {
                match item {
                    Value::Object(fields) => write(fields, lines),
                    item => lines.push(plain(&item)),
                }
            }
        }
        Value::Object(fields) => write(fields, lines),
        value => lines.push(format!("{name}: {}", plain(&value))),
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn number_lines(fields: &mut Fields) {
    let Some(first) = fields.shift_remove("start_line").and_then(|it| it.as_u64()) else { return };
    if !fields.contains_key("next") && first == 1 {
        fields.shift_remove("total_lines");
    }
    if let Some(Value::String(content)) = fields.get_mut("content") {
        let lines =
            (first..).zip(content.lines()).map(|(number, line)| format!("{number}\t{line}"));
        let numbered = Vec::from_iter(lines).join("\n");
        *content = if numbered.is_empty() { "(empty)".to_owned() } else { numbered };
    }
}

/// Names each file once, above its lines.
fn group_by_file(fields: &mut Fields) {
    let Some(Value::Array(lines)) = fields.get_mut("matches") else { return };
    let texts = Vec::from_iter(lines.iter().map(plain));
    // A path can hold a dash, so only a matching line tells where its path ends.
    let path_of = |line: &str| {
        let is_end = |at: &usize| {
            line[at + 1..].split_once(':').is_some_and(|(it, _)| it.parse::<u64>().is_ok())
        };
        line.match_indices(':').map(|(at, _)| at).find(is_end).map(|at| line[..at].to_owned())
    };
    let mut paths = Vec::from_iter(texts.iter().filter_map(|it| path_of(it)));
    // A line of context can look like a match, but then it starts with a real match's path, which is shorter.
    paths.sort_by_key(|path| (path.len(), path.clone()));
    paths.dedup();
    lines.clear();
    let mut current = None;
    for line in &texts {
        let rest_after = |path: &String| {
            line.strip_prefix(path)?.strip_prefix([':', '-']).filter(|it| {
                it.split_once([':', '-']).is_some_and(|(it, _)| it.parse::<u64>().is_ok())
            })
        };
        let path = current.into_iter().chain(&paths).find(|path| rest_after(path).is_some());
        lines.extend(path.filter(|_| path != current).map(|path| path.as_str().into()));
        current = path;
        lines.push(path.and_then(rest_after).unwrap_or(line).into());
    }
}
