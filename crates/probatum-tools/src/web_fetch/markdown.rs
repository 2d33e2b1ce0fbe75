//! Turns HTML into Markdown. A child process does it, since a page can nest deeply enough to overflow the parser's
//! stack, or to keep it busy for hours.

use std::io::{self, BufReader};
use std::net::Shutdown;

use htmd::HtmlToMarkdown;
use probatum_core::{Cancel, ErrorKind};
use probatum_exec::ComputeProcess;
use probatum_gate::ToolError;

use crate::shared::json_lines;

pub(crate) const ROLE: &str = "--internal-markdown";
const PROCESSOR_SECS: u64 = 10;
const UNREAD: [&str; 7] = ["script", "style", "noscript", "template", "svg", "iframe", "img"];

pub(super) fn of(html: &str, cancel: &Cancel) -> Result<String, ToolError> {
    let (_converter, channel) = ComputeProcess::start(ROLE)?;
    let line = channel.try_clone()?;
    let _hang_up = cancel.subscribe(move || drop(line.shutdown(Shutdown::Both)));
    let converted = json_lines::send(&channel, &html)
        .and_then(|()| json_lines::receive(BufReader::new(&channel)));
    converted.map_err(|_| match cancel.raised() {
        Some(_) => ToolError::new(ErrorKind::Interrupted, "it was interrupted"),
        None => ToolError::new(
            ErrorKind::TooLarge,
            "the page is too large or too deeply nested to read",
        ),
    })
}

pub(crate) fn serve() -> io::Result<()> {
    ComputeProcess::enter(PROCESSOR_SECS)?;
    let html: String = json_lines::receive(io::stdin().lock())?;
    let markdown =
        HtmlToMarkdown::builder().skip_tags(UNREAD.into()).build().convert(html.as_str())?;
    json_lines::send(io::stdout(), &markdown)
}
