//! What a person has allowed a project for good, and taking that back.

use probatum_core::{ApprovalQuestion, Grant, Grants, Rule};
use serde::Serialize;

use crate::{Failure, Project, text};

#[derive(Serialize)]
pub struct LastingAnswers {
    #[serde(flatten)]
    grants: Grants,
    rules: Vec<Rule>,
}

impl LastingAnswers {
    pub fn in_words(&self) -> String {
        let grants = self.grants.iter().map(|grant| grant.to_string());
        let lines = grants.chain(self.rules.iter().map(Rule::to_string));
        let lines = Vec::from_iter(lines.map(|line| text::line(&line)));
        match lines.is_empty() {
            true => "This project has no lasting grants.".to_owned(),
            false => lines.join("\n"),
        }
    }

    /// Returns whether `name` stood for anything.
    fn remove(&mut self, name: &str) -> bool {
        let is_grant = |grant: &Grant| {
            format!(" {grant}").ends_with(&format!(" {}", name.trim_end_matches('/')))
        };
        let spellings = [name.to_owned(), format!("bash({name})"), format!("bash({name} *)")];
        let is_rule = |rule: &Rule| spellings.contains(&rule.to_string());
        let is_known = self.grants.iter().any(|it| is_grant(&it)) || self.rules.iter().any(is_rule);
        self.grants = self.grants.iter().filter(|grant| !is_grant(grant)).collect();
        self.rules.retain(|rule| !is_rule(rule));
        is_known
    }
}

impl Project {
    /// Takes back each that is named in `revoked`, and returns the rest.
    pub fn lasting_answers(&self, revoked: &[String]) -> Result<LastingAnswers, Failure> {
        let loader = self.loader()?;
        let mut all =
            LastingAnswers { grants: loader.lasting_grants()?, rules: loader.lasting_rules()? };
        if let Some(name) = revoked.iter().find(|name| !all.remove(name.trim())) {
            return Err(Failure::usage(format!(
                "this project has no grant `{name}`; `probatum grants` lists them"
            )));
        }
        if !revoked.is_empty() {
            self.keep_answers(&all)?;
        }
        Ok(all)
    }

    pub(crate) fn remember(&self, question: &ApprovalQuestion) -> Result<(), Failure> {
        let mut all = self.lasting_answers(&[])?;
        all.grants.extend(question.grants.iter());
        let rules = Vec::from_iter(question.rules.iter().filter_map(|it| it.as_str().parse().ok()));
        all.rules.retain(|kept| !rules.contains(kept));
        all.rules.extend(rules);
        self.keep_answers(&all)
    }

    fn keep_answers(&self, all: &LastingAnswers) -> Result<(), Failure> {
        let loader = self.loader()?;
        loader.set_lasting_grants(&all.grants)?;
        Ok(loader.set_lasting_rules(&all.rules)?)
    }
}
