//! `probatum mcp` and `probatum serve`

use probatum_render::text;
use std::io::Write;
use std::mem;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Cancel, Interrupt};
use probatum_mcp::SessionService;
use probatum_net::{AllowedAddresses, GetRequest, Url};
use probatum_remote::{RunnerService, ServerUrl};
use probatum_runtime::{Failure, Project, SessionOpener, TOKEN};
use probatum_server::{CONSOLE_PATH, MCP_PATH, OwnerToken, Registry, Server};
use serde_json::json;

use crate::cli::HostFlags;
use crate::signals;
use crate::ui::log;

/// Of an owner's token that anyone on the internet can guess at.
const SHORTEST_PUBLIC_TOKEN: usize = 20;
const LARGEST_CLIENT_DOCUMENT: usize = 1 << 20;

pub(super) fn on_stdio(here: &Project, flags: HostFlags, json: bool) -> Result<(), Failure> {
    log::use_json(json);
    let sessions = sessions(here, flags)?;
    Ok(probatum_mcp::serve_stdio(&sessions, &signals::raising(Interrupt::ShutDown)?)?)
}

pub(super) fn over_http(
    here: &Project,
    flags: HostFlags,
    listen: &str,
    public_url: Option<ServerUrl>,
    json: bool,
) -> Result<(), Failure> {
    log::use_json(json);
    let given = given_token(here, public_url.is_some())?;
    let is_made = given.is_none();
    let owner = given.map_or_else(OwnerToken::random, Ok)?;
    let listener = TcpListener::bind(listen).map_err(|error| {
        Failure::usage(format!("cannot listen on {listen}: {error}; --listen takes a free address, as in 127.0.0.1:7341"))
    })?;
    // Nothing is put on the internet because the server happened to start in it.
    let only_routes = public_url.is_some() && flags.projects.is_empty();
    if only_routes && flags.has_terms() {
        return Err(Failure::usage(
            "those flags are about a DIR, and none is named; each runner takes its own",
        ));
    }
    let embedded = (!only_routes).then(|| service(here, flags)).transpose()?;
    let (registry, address) =
        (Registry::open(&here.prepare_state_directory()?)?, listener.local_addr()?);
    let stop = signals::raising(Interrupt::ShutDown)?;
    if !address.ip().is_loopback() {
        log::say(
            "other machines can reach this address, and nothing sent to it is encrypted, not even a token",
        );
    }

    let origin = public_url.as_ref().map_or(format!("http://{address}"), ToString::to_string);
    let (url, console) = (format!("{origin}{MCP_PATH}"), format!("{origin}{CONSOLE_PATH}"));
    let behind = public_url.as_ref().map(|_| format!(" (at {address})")).unwrap_or_default();
    let listening = format!("Listening on {url}{behind}\nConsole: {console}");
    let greeting = match is_made.then(|| owner.to_string()) {
        made if json => {
            json!({ "url": url, "console": console, "address": address, "token": made }).to_string()
        }
        Some(token) => {
            format!("{listening}\nOwner's token: {token}\nSet {TOKEN} to keep one across restarts.")
        }
        None => format!("{listening}\nThe owner's token is the one in {TOKEN}."),
    };
    writeln!(anstream::stdout(), "{greeting}")?;
    let fetch = fetch_client_document;
    Ok(Server { listener, public_url, owner, registry, embedded, fetch, log: log::event }
        .serve(&stop)?)
}

fn given_token(here: &Project, is_public: bool) -> Result<Option<OwnerToken>, Failure> {
    let given = here.environment.raw_variable(TOKEN).filter(|token| !token.is_empty());
    let token = given.map(|token| token.to_string_lossy().parse::<OwnerToken>()).transpose();
    match token.map_err(|error| Failure::usage(format!("{TOKEN}: {error}")))? {
        Some(token) if is_public && token.as_str().len() < SHORTEST_PUBLIC_TOKEN => {
            Err(Failure::usage(format!(
                "with --public-url, {TOKEN} needs {SHORTEST_PUBLIC_TOKEN} characters or more; `openssl rand -hex 32` makes one"
            )))
        }
        token => Ok(token),
    }
}

/// It follows no redirect.
fn fetch_client_document(url: &Url) -> Result<Vec<u8>, String> {
    let (addresses, timeout) = (AllowedAddresses::Public, Duration::from_secs(10));
    let (accept, most_bytes) = ("application/json", LARGEST_CLIENT_DOCUMENT);
    let get =
        GetRequest { url, addresses, proxy: &Default::default(), accept, most_bytes, timeout };
    match get.send(&Cancel::default()).map_err(|error| error.to_string())? {
        fetched if fetched.status == 200 => Ok(fetched.body),
        fetched => Err(format!("its server answered {}", fetched.status)),
    }
}

pub(super) fn service(here: &Project, flags: HostFlags) -> Result<Arc<RunnerService>, Failure> {
    sessions(here, flags).map(RunnerService::new)
}

fn sessions(here: &Project, mut flags: HostFlags) -> Result<SessionService, Failure> {
    let mut projects = mem::take(&mut flags.projects);
    projects.extend(projects.is_empty().then(PathBuf::new));
    let locate = |path: &PathBuf| match here.root.join(path) {
        directory if directory.is_dir() => Project::at(&here.environment, &directory),
        other => Err(Failure::usage(format!("{} is not a directory", other.display()))),
    };
    let projects = projects.iter().map(locate).collect::<Result<Vec<_>, _>>()?;
    let hosting = SessionOpener {
        environment: Arc::clone(&here.environment),
        flags: flags.into(),
        frontend: Arc::new(log::SessionLog),
    };
    let sessions = SessionService::new(hosting, &projects, Arc::clone(here.store()?))?;
    projects.iter().for_each(|it| log::say(&format!("serving {}", text::path(&it.root))));
    Ok(sessions)
}
