//! Makes of a prompt's blocks what the chat takes.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource as Embedded};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probatum_chat::ChatWork;
use probatum_chat::mentions::{MentionableFiles, require_few_images};
use probatum_chat::slash_commands::{self, ChatInput};
use probatum_runtime::{Message, require_prompt_length};
use probatum_workspace::PreparedImage;
use url::Url;

/// An error is in words for the person.
pub fn read(blocks: Vec<ContentBlock>, files: &MentionableFiles) -> Result<ChatInput, String> {
    let typed = String::from_iter(blocks.iter().map(as_typed));
    require_prompt_length(typed.len()).map_err(|it| it.to_string())?;
    let mut input = slash_commands::parse(typed.trim_end(), files)?;
    if let ChatInput::Work(ChatWork::Send(message)) | ChatInput::Plan(Some(message)) = &mut input {
        blocks.iter().try_for_each(|block| attach(block, files, message))?;
        require_prompt_length(message.text.len()).map_err(|it| it.to_string())?;
        if message.text.trim().is_empty() {
            return Err("the prompt is empty".to_owned());
        }
    }
    Ok(input)
}

/// What stands for a block in the text.
fn as_typed(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Image(_) => " [image] ".to_owned(),
        ContentBlock::ResourceLink(link) => format!(" {} ", name_of(&link.uri)),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            Embedded::TextResourceContents(it) => format!(" {} ", name_of(&it.uri)),
            _ => String::new(),
        },
        _ => String::new(),
    }
}

fn attach(
    block: &ContentBlock,
    files: &MentionableFiles,
    message: &mut Message,
) -> Result<(), String> {
    match block {
        ContentBlock::Text(_) => Ok(()),
        ContentBlock::Image(image) => attach_image(&image.data, message),
        // Its address is in the text, for the model to fetch.
        ContentBlock::ResourceLink(link) => {
            path_of(&link.uri).map_or(Ok(()), |path| files.attach_file(&path, None, message))
        }
        ContentBlock::Resource(embedded) => match &embedded.resource {
            Embedded::TextResourceContents(it) => match path_of(&it.uri) {
                Some(path) => files.attach_file(&path, Some(&it.text), message),
                None => {
                    files.attach_text(&it.uri, &it.text, message);
                    Ok(())
                }
            },
            Embedded::BlobResourceContents(it) => attach_image(&it.blob, message),
            _ => Err(UNSUPPORTED.to_owned()),
        },
        _ => Err(UNSUPPORTED.to_owned()),
    }
}

const UNSUPPORTED: &str = "a prompt can hold only text, files and images";

fn attach_image(base64: &str, message: &mut Message) -> Result<(), String> {
    let bytes =
        STANDARD.decode(base64).map_err(|error| format!("an image is not Base64: {error}"))?;
    let prepared = PreparedImage::of(&bytes).map_err(|error| format!("an attachment {error}"))?;
    message.images.push(prepared.image);
    require_few_images(message)
}

fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// It keeps the fragment, in which an editor names the selected lines.
fn name_of(uri: &str) -> String {
    let lines = uri.rsplit_once('#').map(|(_, lines)| format!("#{lines}")).unwrap_or_default();
    path_of(uri).map_or(uri.to_owned(), |path| format!("{}{lines}", path.display()))
}
