//! Reads the files that a message names with `@`, as far as the run's policy lets the model see them.

use std::path::Path;

use probatum_core::{Cancel, Image, MOST_ATTACHED_IMAGES, Place, Policy, Secrets, Skill};
use probatum_runtime::Message;
use probatum_workspace::{
    FileError, PageStart, PreparedImage, SearchScope, TextFile, TextPage, UnusableImage, Workspace,
};
use serde_json::json;

const MOST_FILES: usize = 20;
const OPENING: &str = "\n\n<attached path=";
/// These may end the sentence, and not the name.
const PUNCTUATION: [char; 9] = ['.', ',', ';', ':', '!', '?', ')', '\'', '`'];

pub struct MentionableFiles {
    workspace: Workspace,
    policy: Policy,
    secrets: Secrets,
    pub skills: Vec<Skill>,
}

impl MentionableFiles {
    pub fn under(policy: &Policy, secrets: &Secrets, skills: Vec<Skill>) -> std::io::Result<Self> {
        let (policy, secrets) = (policy.clone(), secrets.clone());
        Ok(Self { workspace: Workspace::open(&policy.project)?, policy, secrets, skills })
    }

    /// A mention that names nothing, such as `@override`, is just a word.
    pub(crate) fn attach(&self, typed: &str) -> Result<Message, String> {
        let mut places = Vec::new();
        for place in mentions(typed).filter_map(|name| self.find(name)) {
            places.extend((!places.contains(&place)).then_some(place));
            if places.len() > MOST_FILES {
                return Err(format!("a message takes at most {MOST_FILES} files"));
            }
        }
        let mut message = Message { text: typed.to_owned(), images: Vec::new() };
        places.iter().try_for_each(|place| self.attach_place(place, &mut message))?;
        Ok(message)
    }

    /// Adds a file that an editor names. `text` is what the editor has of it, which may be a selection, or unsaved.
    pub fn attach_file(
        &self,
        path: &Path,
        text: Option<&str>,
        message: &mut Message,
    ) -> Result<(), String> {
        let place = self.workspace.locate(path).map_err(|error| error.to_string())?;
        match text {
            Some(text) if !self.policy.conceals(&place) => {
                probatum_gate::learn_file(&self.secrets, &self.policy, &place, text);
                self.attach_text(&place.to_string(), text, message);
                Ok(())
            }
            _ => self.attach_place(&place, message),
        }
    }

    pub fn attach_text(&self, name: &str, text: &str, message: &mut Message) {
        let (name, text) = (json!(name), self.secrets.mask(text));
        message.text += &format!("{OPENING}{name}>\n{}\n</attached>", text.trim_end());
    }

    pub(crate) fn attach_skill(&self, skill: &Skill, message: &mut Message) -> Result<(), String> {
        let path = skill.folder.join(Skill::FILE_NAME);
        let read =
            self.workspace.locate(&path).and_then(|place| self.read(&place, &mut Vec::new()));
        let text = format!(
            "The user asks you to follow this skill.\n{}",
            read.map_err(|it| it.to_string())?
        );
        self.attach_text(&path.to_string_lossy(), &text, message);
        Ok(())
    }

    fn attach_place(&self, place: &Place, message: &mut Message) -> Result<(), String> {
        if !self.policy.may_read(place) {
            return Err(format!("the permissions do not let the model read {place}"));
        }
        let body = self.read(place, &mut message.images).map_err(|error| error.to_string())?;
        self.attach_text(&place.to_string(), &body, message);
        require_few_images(message)
    }

    /// The paths that begin with `typed`, up to their next slash.
    pub fn complete(&self, typed: &str) -> Vec<String> {
        let (directory, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let start = start.to_lowercase();
        let is_wanted = |name: &str| {
            name.to_lowercase().starts_with(&start) && !(start.is_empty() && name.starts_with('.'))
        };
        let place = self.find(if directory.is_empty() { "." } else { directory });
        let place = place.filter(|place| self.policy.may_read(place));
        let names = place.and_then(|place| self.list(&place, is_wanted).ok()).unwrap_or_default();
        names.into_iter().map(|name| format!("{directory}{name}")).collect()
    }

    fn find(&self, name: &str) -> Option<Place> {
        [name, name.trim_end_matches(PUNCTUATION)]
            .into_iter()
            .filter(|name| !name.is_empty())
            .filter_map(|name| self.workspace.locate(name).ok())
            .find(|place| self.workspace.absolute(place).exists())
    }

    fn list(
        &self,
        place: &Place,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>, FileError> {
        let visible = &|entry: &Place| {
            let name = entry.path().file_name().unwrap_or_default();
            is_wanted(&name.to_string_lossy()) && self.policy.may_read(entry)
        };
        let (workspace, secrets, cancel) = (&self.workspace, &self.secrets, &Cancel::default());
        Ok(SearchScope { workspace, place, offset: 0, visible, secrets, cancel }.list()?.items)
    }

    /// As much as one `read` or `ls` gives.
    fn read(&self, place: &Place, images: &mut Vec<Image>) -> Result<String, FileError> {
        if self.workspace.require_directory(place).is_ok() {
            return Ok(self.list(place, |_| true)?.join("\n"));
        }
        let bytes = self.workspace.read_bytes(place)?;
        let file = match PreparedImage::of(&bytes) {
            Ok(picture) => {
                images.push(picture.image);
                return Ok(format!("[image {} of this message]", images.len()));
            }
            Err(UnusableImage::NoImage) => TextFile::of(&bytes, None),
            Err(error) => return Err(FileError::Invalid(format!("{place} {error}"))),
        };
        if file.text.contains('\0') {
            return Err(FileError::Invalid(format!("{place} is neither text nor an image")));
        }
        probatum_gate::learn_file(&self.secrets, &self.policy, place, &file.text);
        let text = self.secrets.mask(&file.text);
        let TextPage { content, next, .. } = TextPage::of(&text, PageStart::Line(1), None)?;
        Ok(match next {
            None => content.to_owned(),
            Some(PageStart::Line(line)) => format!("{content}[cut short; read on at line {line}]"),
            Some(PageStart::Byte(byte)) => {
                format!("{content}\n[cut short; read on at byte {byte}]")
            }
        })
    }
}

pub fn require_few_images(message: &Message) -> Result<(), String> {
    match message.images.len() {
        ..=MOST_ATTACHED_IMAGES => Ok(()),
        _ => Err(format!("a message takes at most {MOST_ATTACHED_IMAGES} images")),
    }
}

/// Each `@name` or `@"a name"` that begins a word.
fn mentions(typed: &str) -> impl Iterator<Item = &str> {
    let begins_word = |at: &usize| {
        typed[..*at].chars().next_back().is_none_or(|last| last.is_whitespace() || last == '(')
    };
    typed.match_indices('@').map(|(at, _)| at).filter(begins_word).filter_map(|at| {
        let rest = &typed[at + 1..];
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').map(|(name, _)| name),
            None => rest.split(char::is_whitespace).next(),
        }
    })
}

/// What the person typed, and the names of what went with it.
pub fn take_apart(message: &str) -> (&str, Vec<String>) {
    let mut parts = message.split(OPENING);
    let typed = parts.next().unwrap_or_default();
    let name = |part: &str| serde_json::from_str(part.split_once(">\n")?.0).ok();
    (typed, parts.filter_map(name).collect())
}
