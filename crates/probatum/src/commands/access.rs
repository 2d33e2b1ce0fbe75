//! `probatum access`

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use clap::Subcommand;
use jiff::Timestamp;
use probatum_mcp::{ClientId, RunnerPath};
use probatum_render::text;
use probatum_runtime::{Failure, Project};
use probatum_server::{Access, Grant, GrantHolder, Registry, RunnerProject};
use serde_json::{Value, json};

use crate::cli::age;

#[derive(Subcommand)]
pub(crate) enum AccessCommand {
    /// List the runners, tokens, OAuth clients and signed-in browsers
    List,
    /// Print a code with which one runner can enrol, within 15 minutes
    Enrol {
        /// What hosts will know it by, as its client_id
        name: ClientId,
    },
    /// Print a new personal token, for a script or a host without OAuth
    Token {
        /// What it is for
        name: String,
        /// A project that it may use, as in laptop:/home/me/shop or local:/srv/blog; repeatable; by default all
        #[arg(long, value_name = "RUNNER:PATH")]
        project: Vec<RunnerProject>,
        /// Let it edit and run commands too, and not only read
        #[arg(long)]
        write: bool,
        /// End it after this long, such as 12h or 90d
        #[arg(long, value_name = "AGE", value_parser = age)]
        expires: Option<Duration>,
    },
    /// End a grant at once
    Revoke {
        /// Its id, or a runner's name
        id: String,
    },
}

pub(super) fn access(project: &Project, command: AccessCommand, json: bool) -> Result<(), Failure> {
    let registry = Registry::open(&project.prepare_state_directory()?)?;
    let (fields, said) = match command {
        AccessCommand::List => {
            let grants = registry.grants()?;
            (grants.iter().map(describe).collect(), table(&grants))
        }
        AccessCommand::Enrol { name } => {
            let code = registry.invite(&name)?;
            (json!({ "client_id": name, "code": code }), code)
        }
        AccessCommand::Token { name, project, write, expires } => {
            let places = project.into_iter().map(|place| offered(place, &registry));
            let places = places.collect::<Result<Vec<_>, _>>()?;
            let projects = (!places.is_empty()).then(|| places.into_iter().collect());
            let (id, token) = registry.personal_token(
                None,
                &name,
                Access { projects, may_write: write },
                expires,
            )?;
            (json!({ "id": id, "token": token }), token)
        }
        AccessCommand::Revoke { id } => {
            let unknown =
                format!("there is no grant or runner `{id}`; `probatum access list` lists them");
            let grant = registry.revoke(id.trim())?.ok_or(Failure::Usage(unknown))?;
            (describe(&grant), format!("Revoked the {} {}", grant.kind(), text::line(&grant.name)))
        }
    };
    Ok(writeln!(anstream::stdout(), "{}", if json { fields.to_string() } else { said })?)
}

/// The place as its runner spells it. A mistyped one would make a token that opens nothing.
fn offered(place: RunnerProject, registry: &Registry) -> Result<RunnerProject, Failure> {
    let path = Path::new(&place.path);
    let found = match place.client_id.is_local() {
        true => path.join(".").canonicalize().ok().map(|real| real.to_string_lossy().into_owned()),
        false => registry.grants()?.into_iter().find_map(|grant| match grant.holder {
            GrantHolder::Runner { client_id, offer: Some(offer) }
                if client_id == place.client_id =>
            {
                offer
                    .projects
                    .into_iter()
                    .find(|known| RunnerPath::parse(known) == RunnerPath::parse(&place.path))
            }
            _ => None,
        }),
    };
    let unknown = format!("no runner offers {place}; `probatum access list` shows what each does");
    Ok(RunnerProject { path: found.ok_or(Failure::Usage(unknown))?, ..place })
}

fn describe(grant: &Grant) -> Value {
    let time = |seconds| Timestamp::from_second(seconds).ok();
    let (created, expires) = (time(grant.created), grant.expires.and_then(time));
    let (projects, write) = match &grant.holder {
        GrantHolder::Runner { offer, .. } => {
            (json!(offer.as_ref().map(|offer| &offer.projects)), None)
        }
        GrantHolder::Token(access) | GrantHolder::Client { access, .. } => {
            let places = access.projects.as_ref();
            let places = places.map(|it| Vec::from_iter(it.iter().map(RunnerProject::to_string)));
            (json!(places), Some(access.may_write))
        }
        GrantHolder::Browser => (Value::Null, None),
    };
    json!({
        "id": grant.id, "kind": grant.kind(), "name": grant.name, "projects": projects, "write": write,
        "created": created, "expires": expires,
    })
}

fn table(grants: &[Grant]) -> String {
    if grants.is_empty() {
        return "Nothing has been granted.".to_owned();
    }
    let row = |grant: &Grant| {
        let expires = grant.expires.and_then(|seconds| Timestamp::from_second(seconds).ok());
        let expires =
            expires.map_or("never".to_owned(), |time| time.strftime("%F %R UTC").to_string());
        [grant.id.clone(), grant.kind().to_owned(), grant.name.clone(), expires, grant.terms()]
    };
    let head = ["ID", "KIND", "NAME", "EXPIRES", "TERMS"].map(str::to_owned);
    text::table([head].into_iter().chain(grants.iter().map(row)).collect()).join("\n")
}
