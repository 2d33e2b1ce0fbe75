//! Bounds the images in a history. Providers limit their number and a request's bytes, whatever room the window has.

use probatum_core::{Image, MOST_ATTACHED_IMAGES};
use probatum_model::Message;

use super::{History, MessageSize, MessageSource};

/// At a megabyte each they stay under Gemini's 20 MB for a request.
const MOST_IMAGES: usize = 2 * MOST_ATTACHED_IMAGES;
/// Anthropic's rate. A provider that counts more shows that in its usage, by which the estimate is scaled.
const PIXELS_PER_TOKEN: u64 = 750;
/// However small an image is, it takes a whole tile.
const FEWEST_TOKENS: u64 = 260;

pub(super) const OLD: &str = "the image is left out to save room; read the file to see it again";
const ONE_TOO_MANY: &str =
    "the image is left out, since one turn has read too many; read it in another";
const REFUSED: &str =
    "the image is left out, since the provider refused the request; do without it";
const USERS_OLD: &str = "the images of this message are left out to save room";

pub(super) fn tokens_of(image: &Image) -> u64 {
    (u64::from(image.width) * u64::from(image.height)).div_ceil(PIXELS_PER_TOKEN).max(FEWEST_TOKENS)
}

impl History {
    pub(crate) fn has_tool_images(&self) -> bool {
        self.messages.iter().any(|message| is_result(message) && !message.images().is_empty())
    }

    pub(crate) fn has_images(&self) -> bool {
        self.count_images(|_| true) > 0
    }

    pub(crate) fn withdraw_tool_images(&mut self) {
        self.take_tool_images(self.messages.len(), REFUSED);
    }

    /// The user's images among the first `count` messages.
    pub(super) fn users_images(&self, count: usize) -> Vec<Image> {
        let said = self.messages.iter().take(count).filter(|message| !is_result(message));
        said.flat_map(Message::images).cloned().collect()
    }

    /// Half of the places are the user's. The tools' older images all go at once, since each change to the history
    /// costs the provider's prompt cache.
    pub(super) fn make_room_for_images(&mut self, next: &mut Message) {
        let wanted = next.images().len();
        if wanted == 0 {
            return;
        }
        if !is_result(next) {
            self.limit_users_images(MOST_ATTACHED_IMAGES.saturating_sub(wanted));
        }
        let is_full = |history: &Self| history.count_images(|_| true) + wanted > MOST_IMAGES;
        if is_full(self) {
            let last_turn =
                self.labels.iter().rposition(|label| label.source == MessageSource::Model);
            let end = last_turn.filter(|_| is_result(next)).unwrap_or(self.messages.len());
            self.take_tool_images(end, OLD);
        }
        if is_full(self) {
            strip(next, ONE_TOO_MANY);
        }
    }

    fn count_images(&self, of: impl Fn(&Message) -> bool) -> usize {
        self.messages
            .iter()
            .filter(|message| of(message))
            .map(|message| message.images().len())
            .sum()
    }

    fn limit_users_images(&mut self, most: usize) {
        let mut held = self.count_images(|message| !is_result(message));
        for position in 0..self.messages.len() {
            if held > most && !is_result(&self.messages[position]) {
                held -= self.messages[position].images().len();
                self.take_images(position, USERS_OLD);
            }
        }
    }

    fn take_tool_images(&mut self, end: usize, note: &str) {
        for position in 0..end {
            if is_result(&self.messages[position]) {
                self.take_images(position, note);
            }
        }
    }

    fn take_images(&mut self, position: usize, note: &str) {
        let (message, label) = (&mut self.messages[position], &mut self.labels[position]);
        if !message.images().is_empty() {
            strip(message, note);
            self.tokens -= label.tokens;
            *label = MessageSize::of(label.source, message);
            self.tokens += label.tokens;
            self.drop_reasoning();
        }
    }
}

fn is_result(message: &Message) -> bool {
    matches!(message, Message::ToolResult { .. })
}

fn strip(message: &mut Message, note: &str) {
    match message {
        Message::User { text, images } => {
            (*text, *images) = (format!("{text}\n[{note}]"), Vec::new())
        }
        Message::ToolResult { content, image, .. } => {
            (*content, *image) = (format!("[{note}]"), None)
        }
        Message::Assistant(_) => {}
    }
}
