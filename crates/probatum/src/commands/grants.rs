//! `probatum grants`

use probatum_core::{Grant, Grants};
use probatum_render::text;
use probatum_runtime::{Failure, Project};

use super::reports;

pub(super) fn grants(project: &Project, revoked: &[String], json: bool) -> Result<(), Failure> {
    let loader = project.loader()?;
    let mut grants = loader.lasting_grants()?;
    for name in revoked {
        let is_named = |grant: &Grant| {
            format!(" {grant}").ends_with(&format!(" {}", name.trim().trim_end_matches('/')))
        };
        if !grants.iter().any(|grant| is_named(&grant)) {
            return Err(Failure::usage(format!(
                "this project has no grant `{name}`; `probatum grants` lists them"
            )));
        }
        grants = Grants::from_iter(grants.iter().filter(|grant| !is_named(grant)));
    }
    if !revoked.is_empty() {
        loader.set_lasting_grants(&grants)?;
    }
    let lines = Vec::from_iter(grants.iter().map(|grant| text::line(&grant.to_string())));
    let in_words = || match lines.is_empty() {
        true => "You have granted this project nothing for good.".to_owned(),
        false => lines.join("\n"),
    };
    reports::print(json, &grants, in_words)
}
