//! `probatum mcp` and `probatum serve`

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, mem};

use probatum_config::Flags;
use probatum_core::Interrupt;
use probatum_mcp::Desk;
use probatum_server::{MCP_PATH, Token};
use serde_json::json;

use crate::cli::HostFlags;
use crate::failure::Failure;
use crate::hosting::{self, Hosting};
use crate::machine::Machine;
use crate::session::on_signals;
use crate::ui::{log, text};

/// Its name marks it as a secret, so no command gets it.
const TOKEN: &str = "PROBATUM_TOKEN";

pub(super) fn on_stdio(here: &Path, flags: HostFlags) -> Result<(), Failure> {
    let desk = desk(here, flags)?;
    Ok(probatum_mcp::serve_stdio(desk, &on_signals(Interrupt::ShutDown)?)?)
}

pub(super) fn over_http(
    here: &Path,
    flags: HostFlags,
    listen: &str,
    json: bool,
) -> Result<(), Failure> {
    let given = env::var_os(TOKEN).filter(|token| !token.is_empty());
    let token = match &given {
        Some(token) => token
            .to_string_lossy()
            .parse()
            .map_err(|error| Failure::usage(format!("{TOKEN}: {error}")))?,
        None => Token::random()?,
    };
    let listener = TcpListener::bind(listen).map_err(|error| {
        Failure::usage(format!("cannot listen on {listen}: {error}; --listen takes a free address, as in 127.0.0.1:7341"))
    })?;
    let (desk, address) = (desk(here, flags)?, listener.local_addr()?);
    let stop = on_signals(Interrupt::ShutDown)?;
    if !address.ip().is_loopback() {
        log::say(
            "other machines can reach this address, and nothing is encrypted, not even the token",
        );
    }
    let (url, made) =
        (format!("http://{address}{MCP_PATH}"), given.is_none().then(|| token.to_string()));
    let greeting = match made {
        _ if json => json!({ "url": url, "token": made }).to_string(),
        Some(token) => format!(
            "Listening on {url}\nBearer token: {token}\nSet {TOKEN} to keep one across restarts."
        ),
        None => format!("Listening on {url}, with the bearer token in {TOKEN}"),
    };
    writeln!(anstream::stdout(), "{greeting}")?;
    Ok(probatum_server::serve(listener, desk, &token, &stop)?)
}

fn desk(here: &Path, mut flags: HostFlags) -> Result<Arc<Desk>, Failure> {
    let mut projects = mem::take(&mut flags.projects);
    projects.extend(projects.is_empty().then(PathBuf::new));
    let flags = Flags::from(flags);
    let ready = |project: &PathBuf| {
        let directory = here.join(project);
        if !directory.is_dir() {
            return Err(Failure::usage(format!("{} is not a directory", directory.display())));
        }
        let machine = Machine::at(&directory)?;
        hosting::require_ready(&machine, &flags).map(|()| machine.project)
    };
    let roots = projects.iter().map(ready).collect::<Result<Vec<_>, _>>()?;
    let store = Arc::new(Machine::at(here)?.store()?);
    roots.iter().for_each(|root| log::say(&format!("serving {}", text::path(root))));
    let site = Box::new(Hosting { flags, store: Arc::clone(&store) });
    Ok(Arc::new(Desk::new(roots, store, site, probatum_tools::catalogue())))
}
