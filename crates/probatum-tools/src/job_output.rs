//! `job_output`: reads or searches a job's log, or reads a result that compaction took out of the history.

use probatum_core::{CallId, Caller, ErrorKind, Reach};
use probatum_exec::{JobStatus, Stream};
use probatum_gate::{
    Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult, result_text,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::commands::job_error;
use crate::shared::page_of;
use crate::shared::reads::NextPage;

const PAGE_BYTES: usize = 16 << 10;

pub(crate) struct JobOutput;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    job_id: String,
    stream: Option<LogName>,
    start_byte: Option<u64>,
    pattern: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LogName {
    Stdout,
    Stderr,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Fields {
    Page {
        content: String,
        total_bytes: u64,
        next: Option<NextPage>,
    },
    Search {
        matches: Vec<Match>,
        bytes_not_kept: Option<u64>,
        total_bytes: u64,
        next: Option<NextPage>,
    },
}

#[derive(Serialize)]
pub(crate) struct Match {
    start_byte: u64,
    text: String,
}

fn earlier_result(args: &Args, id: CallId, call: &Call<'_>) -> ToolResult<JobOutput> {
    let run = call.run;
    if args.pattern.is_some() {
        return Err(ToolError::invalid("only a job's log can be searched; leave out pattern"));
    }
    let stored = run
        .read(|state| state.calls.past.get(&id).and_then(|it| Some((it.tool.clone(), it.result?))));
    let (tool, stored) = stored.ok_or_else(|| {
        ToolError::new(ErrorKind::NotFound, format!("this run has no result for {id}"))
    })?;
    let result = run.content().get_text(stored)?;
    let caller = run.read(|state| state.calls.open.get(&call.id).map(|it| it.caller));
    let result =
        if caller == Some(Caller::Model) { result_text(tool.as_str(), &result) } else { result };
    let from = args.start_byte.unwrap_or(0).try_into().unwrap_or(usize::MAX);
    let (content, end) = page_of(&result, from, PAGE_BYTES);
    let next = end.map(|end| NextPage::of(Args { start_byte: Some(end as u64), ..args.clone() }));
    Ok(Output::new(Fields::Page { content, total_bytes: result.len() as u64, next }))
}

impl Tool for JobOutput {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        let description = "Page through a job's whole log, or search it by regex.";
        Definition::new("job_output", Reach::Looks, description)
    }

    fn intent(&self, args: &Args, _: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent::new(&args.job_id, []))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        if let Ok(id) = args.job_id.parse() {
            return earlier_result(args, id, call);
        }
        let (_, job) = call.run.job(&args.job_id)?;
        let is_waiting = job.status() == JobStatus::Running;
        let is_stderr = matches!(args.stream, Some(LogName::Stderr));
        let log = job.log(if is_stderr { Stream::Stderr } else { Stream::Stdout });
        let from = args.start_byte.unwrap_or(0);
        let next = |offset: Option<u64>| {
            offset.map(|offset| NextPage::of(Args { start_byte: Some(offset), ..args.clone() }))
        };
        let fields = match &args.pattern {
            Some(pattern) => {
                let found = log.search(pattern, from, PAGE_BYTES).map_err(job_error)?;
                let lines = found.lines.into_iter();
                let matches = lines.map(|line| Match { start_byte: line.offset, text: line.text });
                let bytes_not_kept = (found.skipped_bytes > 0).then_some(found.skipped_bytes);
                Fields::Search {
                    matches: matches.collect(),
                    bytes_not_kept,
                    total_bytes: log.total_bytes(),
                    next: next(found.next),
                }
            }
            None => {
                let page = log.read(from, PAGE_BYTES)?;
                let (content, total_bytes) = (page.text, log.total_bytes());
                Fields::Page { content, total_bytes, next: next(page.next) }
            }
        };
        Ok(Output::new(fields).waiting(is_waiting))
    }
}
