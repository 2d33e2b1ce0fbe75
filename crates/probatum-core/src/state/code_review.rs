//! The part of a run's state that says what code is suspicious, who has been told, and what a person has said.

use std::collections::{HashMap, HashSet};

use crate::{
    ChallengeTest, Claim, Event, Inspection, Judgement, MessageSender, Sanitised, Standing,
    Suspicion, SuspicionKind, TreeId,
};

#[derive(Debug, Clone, Default)]
pub struct CodeReview {
    inspection: Option<Inspection>,
    /// The last test that a challenger tried.
    pub challenge: Option<ChallengeTest>,
    /// Whether a person accepted a suspicion, in one tree.
    answers: HashMap<(TreeId, Suspicion), bool>,
    /// What has gone back to the model since the user last spoke. The line is left out, so moving the code is no news.
    told: HashSet<(SuspicionKind, Sanitised)>,
}

impl CodeReview {
    pub(super) fn apply(&mut self, event: &Event, judgement: Option<&Judgement>) {
        match event {
            Event::CodeInspected(inspection) => self.inspection = Some(inspection.clone()),
            Event::TestsCompared(_) => self.inspection = None,
            Event::ChallengeTried(test) => self.challenge = Some(test.clone()),
            Event::CodeReviewed { tree, suspicions, accepted } => {
                self.answers.extend(suspicions.iter().map(|it| ((*tree, it.clone()), *accepted)))
            }
            Event::CallFinished {
                claim: Some(Claim { standing: Standing::Refused, .. }), ..
            } => {
                let suspicions = judgement.into_iter().flat_map(|it| &it.suspicions);
                self.told.extend(suspicions.map(|it| (it.kind, it.path.clone())));
            }
            Event::MessageSent { speaker: MessageSender::User, .. } => self.told.clear(),
            _ => {}
        }
    }

    /// A challenger's test that failed on other files, and that no person has overruled.
    pub fn challenge_to_repeat(&self, tree: TreeId) -> Option<&ChallengeTest> {
        self.challenge.as_ref().filter(|test| {
            let stands = |failure| self.answer(test.tree, failure) != Some(true);
            test.tree != tree && test.failure.as_ref().is_some_and(stands)
        })
    }

    pub fn is_inspected(&self, tree: TreeId) -> bool {
        self.inspection.as_ref().is_some_and(|it| it.tree == tree)
    }

    pub fn suspicions(&self, tree: TreeId) -> impl Iterator<Item = &Suspicion> {
        let found = self.inspection.iter().filter(move |it| it.tree == tree);
        let challenge = self.challenge.iter().filter(move |it| it.tree == tree);
        found.flat_map(|it| &it.suspicions).chain(challenge.flat_map(|it| &it.failure))
    }

    /// Whether a person has accepted it, if one has answered.
    pub fn answer(&self, tree: TreeId, suspicion: &Suspicion) -> Option<bool> {
        self.answers.get(&(tree, suspicion.clone())).copied()
    }

    pub(crate) fn answers(&self) -> impl Iterator<Item = Event> {
        self.answers.iter().map(|((tree, suspicion), accepted)| Event::CodeReviewed {
            tree: *tree,
            suspicions: vec![suspicion.clone()],
            accepted: *accepted,
        })
    }

    pub fn was_told(&self, suspicion: &Suspicion) -> bool {
        self.told.contains(&(suspicion.kind, suspicion.path.clone()))
    }
}
