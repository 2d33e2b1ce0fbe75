//! `web_fetch`: a web page, as text.

mod markdown;
mod text;

use std::time::{Duration, Instant};

use probatum_core::{Decision, Destination, Effect, ErrorKind, MASK, Reach};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use probatum_net::{AllowedAddresses, GetRequest, GetResponse, NetError, Url};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::reads::NextPage;
use crate::shared::{clip, page_of};

pub(crate) use markdown::{ROLE, serve};

const NAME: &str = "web_fetch";
const ACCEPT: &str = "text/markdown, text/html;q=0.9, text/plain;q=0.9, */*;q=0.5";
const LONGEST_URL: usize = 4 << 10;
const LARGEST_BODY: usize = 5 << 20;
const PAGE_BYTES: usize = 32 << 10;
const ERROR_PAGE_BYTES: usize = 2 << 10;
const MOST_REDIRECTS: usize = 5;
/// For all the redirects together.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct WebFetch;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    url: String,
    start_byte: Option<usize>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Fields {
    Page { url: String, status: u16, content: Option<String>, next: Option<NextPage> },
    Redirect { redirect: String },
}

/// A URL that can be fetched.
struct WebAddress {
    url: Url,
    destination: Destination,
}

impl WebAddress {
    fn parse(typed: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "it is no http or https URL, such as https://example.com/page";
        let mut url = Url::parse(typed).map_err(|_| EXPECTED)?;
        url.set_fragment(None);
        match (url.scheme(), url.host_str(), url.port_or_known_default()) {
            _ if typed.len() > LONGEST_URL => Err("the URL is over 4 KiB"),
            _ if typed.contains(MASK) => {
                Err("the URL holds a mask, which only stands for a secret")
            }
            _ if !url.username().is_empty() || url.password().is_some() => {
                Err("the URL holds a user name or a password")
            }
            ("http" | "https", Some(host), Some(port)) => {
                Ok(Self { destination: Destination::parse(host, port).map_err(|_| EXPECTED)?, url })
            }
            _ => Err(EXPECTED),
        }
    }

    fn effect(&self) -> Effect {
        Effect::Fetch(self.destination.clone())
    }

    fn addresses(&self, run: &ToolContext) -> AllowedAddresses {
        let is_named = run.policy().names_host(&self.destination);
        if is_named { AllowedAddresses::Any } else { AllowedAddresses::Public }
    }

    fn failure(&self, error: &NetError) -> ToolError {
        let (host, port) = (self.destination.host(), self.destination.port);
        let message = match error {
            NetError::Private(_) => format!(
                "{host} is refused, since {error}. The user can allow it with the rule `{NAME}({host}:{port})`"
            ),
            NetError::TimedOut(_) => format!("{host}: {}", NetError::TimedOut(TIMEOUT)),
            _ => format!("{host}: {error}"),
        };
        ToolError::new(error.kind(), message)
    }

    /// Whether a redirect may lead here, from a call that was allowed to reach `approved`.
    fn may_follow(&self, approved: &str, run: &ToolContext) -> bool {
        let effects = [self.effect()];
        match run.policy().decide(NAME, &effects) {
            Decision::Allow => true,
            Decision::Ask => self.destination.host() == approved || run.is_granted(&effects),
            Decision::Deny(_) => false,
        }
    }
}

impl Tool for WebFetch {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new(NAME, Reach::Fetches, "Read a web page.")
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        let target = WebAddress::parse(&args.url).map_err(ToolError::invalid)?;
        // Nobody should be asked to approve what the guard is sure to refuse.
        target.addresses(run).admit_literal(&target.url).map_err(|error| target.failure(&error))?;
        Ok(Intent::new(&target.url, [target.effect()]))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let mut target = WebAddress::parse(&args.url).map_err(ToolError::invalid)?;
        let (run, approved, started) = (call.run, target.destination.host(), Instant::now());
        for _ in 0..=MOST_REDIRECTS {
            let get = GetRequest {
                url: &target.url,
                addresses: target.addresses(run),
                proxy: &run.user_proxy(),
                accept: ACCEPT,
                most_bytes: LARGEST_BODY,
                timeout: TIMEOUT.saturating_sub(started.elapsed()),
            };
            let fetched = get.send(run.cancel()).map_err(|error| target.failure(&error))?;
            let Some(location) = &fetched.location else {
                return page(run, &target.url, &fetched, args);
            };
            target = WebAddress::parse(location.as_str()).map_err(|why| {
                ToolError::new(ErrorKind::RemoteFailed, format!("a redirect is refused: {why}"))
            })?;
            if !target.may_follow(&approved, run) {
                let message = "it redirects to another host, which needs a call of its own";
                return Ok(Output::new(Fields::Redirect { redirect: target.url.into() })
                    .failed(ErrorKind::RemoteFailed, message));
            }
        }
        let message = format!("it redirects more than {MOST_REDIRECTS} times");
        Err(ToolError::new(ErrorKind::RemoteFailed, message))
    }
}

fn page(run: &ToolContext, url: &Url, fetched: &GetResponse, args: &Args) -> ToolResult<WebFetch> {
    // Masked before it is cut, so that no page ends in half a secret.
    let text = text::of(fetched, run.cancel()).map(|text| run.secrets().mask(&text).into_owned());
    let (url, status) = (url.to_string(), fetched.status);
    if !(200..300).contains(&status) {
        let content = text.as_ref().ok().map(|text| clip(text, ERROR_PAGE_BYTES).to_owned());
        return Ok(Output::new(Fields::Page { url, status, content, next: None })
            .failed(ErrorKind::RemoteFailed, format!("the server answered with HTTP {status}")));
    }
    let (content, end) = page_of(&text?, args.start_byte.unwrap_or(0), PAGE_BYTES);
    let next = end.map(|end| NextPage::of(Args { url: args.url.clone(), start_byte: Some(end) }));
    Ok(Output::new(Fields::Page { url, status, content: Some(content), next }))
}
