//! What the formats share in sending images.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probatum_core::Image;

use super::batches;
use crate::Message;

pub(super) fn base64(image: &Image) -> String {
    STANDARD.encode(&image.data)
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, base64(image))
}

/// For a model whose tool results hold only text: moves a turn's result images into one user message after the results.
pub(super) fn after_results(messages: &[Message]) -> Vec<Message> {
    let mut moved = Vec::new();
    for batch in batches(messages) {
        let (mut calls, mut images) = (Vec::new(), Vec::new());
        for mut message in batch.iter().cloned() {
            if let Message::ToolResult { call_id, image, .. } = &mut message
                && let Some(image) = image.take()
            {
                calls.push(call_id.clone());
                images.push(image);
            }
            moved.push(message);
        }
        if !images.is_empty() {
            let calls = calls.join(", ");
            let text = format!(
                "[From the runtime] These images are tool output, in order, of the calls {calls}."
            );
            moved.push(Message::User { text, images });
        }
    }
    moved
}
