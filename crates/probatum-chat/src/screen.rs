//! What a chat needs of whatever shows it.

use std::sync::Arc;

use probatum_core::Cancel;
use probatum_render::text::{self, FAINT, paint};
use probatum_runtime::{Frontend, Project, Report};
use probatum_store::Store;

use crate::mentions::MentionableFiles;
use crate::{ChatStatus, Switches};

pub trait ChatScreen: Send + Sync {
    fn show(&self, update: ChatUpdate);

    /// What watches the run during one job, and answers its questions.
    fn frontend(&self, job: JobContext) -> Arc<dyn ChatFrontend>;

    fn text(&self, painted: String) {
        self.show(ChatUpdate::Text(painted));
    }

    fn note(&self, note: &str) {
        self.text(paint(FAINT, format!("· {}", text::block(note).replace('\n', "\n  "))));
    }
}

pub enum ChatUpdate {
    /// Safe and painted text, which may have several lines.
    Text(String),
    Status(ChatStatus),
    /// What `@` and a skill's command reach from now on.
    Files(Arc<MentionableFiles>),
    /// A message that a rewind has taken back, for the person to change.
    Draft(String),
}

pub struct JobContext {
    pub project: Project,
    pub store: Arc<Store>,
    pub status: ChatStatus,
    pub switches: Switches,
    pub cancel: Cancel,
    /// False where a recorded run is told again.
    pub is_live: bool,
}

pub trait ChatFrontend: Frontend {
    /// Tells the final answer, unless the model has just said it.
    fn final_answer(&self, report: &Report<'_>);
}
