//! What a run waits for, and what the owner has just answered.

use std::fmt;
use std::str::FromStr;

use maud::{Markup, html};
use probatum_core::{CallId, InvalidId};
use probatum_mcp::PendingApproval;
use probatum_remote::console_api::{Review, RunPage};

use super::page::{self, block};
use super::{RequestedRun, line};

/// What the owner has answered: a call, or else the review.
#[derive(Clone, Copy)]
pub(super) struct Answered(Option<CallId>);

impl FromStr for Answered {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        (text != "review").then(|| text.parse()).transpose().map(Self)
    }
}

impl fmt::Display for Answered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map_or("review".to_owned(), |call| call.to_string()))
    }
}

impl RequestedRun {
    /// The page that follows an answer `is_held`: it has no button yet, which the second half of a double tap could hit.
    pub(super) fn questions(
        &self,
        view: &RunPage,
        answered: Option<Answered>,
        is_held: bool,
    ) -> Markup {
        let given = answered.and_then(|it| view.answered.iter().rfind(|given| given.call == it.0));
        let waiting = view.questions.len() + usize::from(view.review.is_some());
        html! {
            @if let Some(given) = given {
                p #answered .notice role="status" { strong { "Y" (line(given.in_words.trim_start_matches('y'))) } br; (view.way_on) }
            }
            @if is_held && waiting > 0 {
                p #held { (waiting) " more " @if waiting == 1 { "waits" } @else { "wait" } " for you. " noscript { a href=(self.path()) { "Show" } } }
            } @else {
                @for pending in &view.questions { (self.approval(pending)) }
                @if let Some(review) = &view.review { (self.review(review)) }
            }
            @for (index, (question, options)) in view.models_questions.iter().enumerate() {
                section .card id={ "asked-" (index) } {
                    h2 { "The model asks" }
                    (page::folded(question))
                    ul { @for option in options { li { (line(option)) } } }
                    p .faint { "Answer on its machine: " code { "probatum resume " (self.run) " \"...\"" } }
                }
            }
        }
    }

    fn approval(&self, PendingApproval { call, question, shown, .. }: &PendingApproval) -> Markup {
        let naming = html! {
            input type="hidden" name="call" value=(call);
            input type="hidden" name="subject" value=(question.subject);
        };
        html! {
            section .card id={ "question-" (call) } {
                h2 { "Allow " (call) "?" }
                p { "It " (line(question.risk.as_str())) ". Where: " code { (line(question.places.as_str())) } }
                @if shown.starts_with("diff --git ") { (page::diff(shown)) } @else { (block(shown)) }
                (self.form(html! { (naming) button .primary name="action" value="approve" { "Approve" } }))
                // A form of its own, so that Enter in the field cannot approve.
                (self.form(html! {
                    (naming)
                    input name="reason" aria-label="Why not" placeholder="Why not, if you like" maxlength="2000";
                    button name="action" value="deny" { "Deny" }
                }))
            }
        }
    }

    fn review(&self, review: &Review) -> Markup {
        html! {
            section #review .card {
                h2 { @if review.suspicions.is_empty() { "Accept these changes to tests?" } @else { "Accept this suspicious code?" } }
                @for (place, detail) in &review.suspicions { p { code { (line(place)) } " " (line(detail)) } }
                @if let Some(test) = &review.challenge { (block(test)) }
                @for (test, on_old_code, diff) in &review.tests {
                    h3 { code { (line(test)) } " " small { (on_old_code) } }
                    (page::diff(diff))
                }
                (self.form(html! {
                    input type="hidden" name="tree" value=(review.tree);
                    button .primary name="action" value="accept" { "Accept" }
                    button name="action" value="reject" { "Reject" }
                }))
            }
        }
    }
}
