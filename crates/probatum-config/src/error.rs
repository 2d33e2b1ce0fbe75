use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::ProjectFile;
use crate::excerpt::{QuotedLine, printable, printable_path};

pub(crate) type Result<T, E = ConfigError> = std::result::Result<T, E>;

/// Every message names the cause and the fix, and is safe to print.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "{} is not trusted as it now stands; read it, then run `probatum trust`",
        printable_path(.0.path())
    )]
    Untrusted(ProjectFile),
    #[error(transparent)]
    Invalid(Box<InvalidSetting>),
    #[error("{} already exists; edit it, or remove it to start again", printable_path(.0))]
    Exists(PathBuf),
    #[error("cannot {action} {}: {cause}", printable_path(.path))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

/// A mistake in a file or a flag.
#[derive(Debug, thiserror::Error)]
pub struct InvalidSetting {
    message: String,
    /// The file or flag.
    origin: String,
    excerpt: Option<QuotedLine>,
}

impl fmt::Display for InvalidSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, origin, excerpt } = self;
        match excerpt {
            Some(QuotedLine { line, column, .. }) => {
                write!(f, "{origin}:{line}:{column}: {message}")
            }
            None => write!(f, "{origin}: {message}"),
        }
    }
}

impl ConfigError {
    /// The whole report, from `error:` on, with the source line where there is one.
    pub fn render(&self, colour: bool) -> String {
        let mut report = Group::with_title(Level::ERROR.primary_title(self.to_string()));
        if let Self::Invalid(invalid) = self
            && let Some(QuotedLine { line, text, mark, .. }) = &invalid.excerpt
        {
            let mark = AnnotationKind::Primary.span(mark.clone());
            report = report.element(Snippet::source(text).line_start(*line).annotation(mark));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[report])
    }

    pub(crate) fn in_setting(name: &str, message: &str) -> Self {
        Self::invalid(name.to_owned(), None, message)
    }

    pub(crate) fn in_file(path: &Path, excerpt: Option<QuotedLine>, message: &str) -> Self {
        Self::invalid(printable_path(path), excerpt, message)
    }

    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    fn invalid(origin: String, excerpt: Option<QuotedLine>, message: &str) -> Self {
        Self::Invalid(Box::new(InvalidSetting { message: printable(message), origin, excerpt }))
    }
}
