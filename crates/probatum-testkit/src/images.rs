//! The images in a request, held to the rules of its format.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probatum_core::Api;
use serde_json::Value;

use crate::ReceivedRequest;
use crate::received::list;

/// The tightest limits among the services: Bedrock's on number and size, and Gemini's on a request.
const MOST_IMAGES: usize = 20;
const LARGEST_IMAGE: usize = 3_750_000;
const LARGEST_REQUEST: usize = 20_000_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SentImage {
    pub media_type: String,
    pub data: Vec<u8>,
    /// It lies in a tool's result, and not in a user's message.
    pub is_in_result: bool,
}

impl ReceivedRequest {
    /// Every image in the history, oldest first.
    pub fn images(&self) -> Vec<SentImage> {
        self.read_images().unwrap()
    }

    pub(crate) fn validate_images(&self) -> Result<(), String> {
        let images = self.read_images().ok_or("an image is malformed")?;
        let takes_them_in_results =
            self.api != Api::OpenaiCompletions && !self.path.contains("gemini-2");
        let is_as_labelled = |image: &SentImage| match image.media_type.as_str() {
            "image/png" => image.data.starts_with(b"\x89PNG"),
            "image/jpeg" => image.data.starts_with(b"\xff\xd8"),
            _ => false,
        };
        let problem = if !takes_them_in_results && images.iter().any(|image| image.is_in_result) {
            "a tool's result holds only text"
        } else if !images.iter().all(is_as_labelled) {
            "an image is not of its media type"
        } else if images.len() > MOST_IMAGES
            || images.iter().any(|image| image.data.len() > LARGEST_IMAGE)
            || !images.is_empty() && self.raw_length > LARGEST_REQUEST
        {
            "the images are too many or too large"
        } else {
            return Ok(());
        };
        Err(problem.to_owned())
    }

    fn read_images(&self) -> Option<Vec<SentImage>> {
        let parts = self.history().iter().flat_map(|message| parts_of(self.api, message));
        let image = |(part, is_in_result)| {
            let found = source_of(self.api, part)?;
            Some(found.and_then(|(media_type, encoded)| {
                let data = STANDARD.decode(encoded).ok()?;
                Some(SentImage { media_type: media_type.to_owned(), data, is_in_result })
            }))
        };
        parts.filter_map(image).collect()
    }
}

/// Each part of a message, and whether it lies in a result.
fn parts_of(api: Api, message: &Value) -> Vec<(&Value, bool)> {
    let (outer, inner) = match api {
        Api::OpenaiCompletions => {
            return within(&message["content"], message["role"] == "tool").collect();
        }
        Api::OpenaiResponses => {
            return within(&message["content"], false)
                .chain(within(&message["output"], true))
                .collect();
        }
        Api::Anthropic => (&message["content"], "/content"),
        Api::Gemini => (&message["parts"], "/functionResponse/parts"),
    };
    let unfolded = list(outer).iter().flat_map(|part| {
        [(part, false)].into_iter().chain(within(part.pointer(inner).unwrap_or(&Value::Null), true))
    });
    unfolded.collect()
}

fn within(parts: &Value, is_in_result: bool) -> impl Iterator<Item = (&Value, bool)> {
    list(parts).iter().map(move |part| (part, is_in_result))
}

/// For a part that is an image, its media type and its base64, if they can be read.
fn source_of<'a>(api: Api, part: &'a Value) -> Option<Option<(&'a str, &'a str)>> {
    let of_url = |url: &'a Value| url.as_str()?.strip_prefix("data:")?.split_once(";base64,");
    let of_fields = |source: &'a Value, name| source[name].as_str().zip(source["data"].as_str());
    match api {
        Api::OpenaiCompletions => {
            (part["type"] == "image_url").then(|| of_url(&part["image_url"]["url"]))
        }
        Api::OpenaiResponses => (part["type"] == "input_image").then(|| of_url(&part["image_url"])),
        Api::Anthropic => (part["type"] == "image").then(|| {
            of_fields(&part["source"], "media_type").filter(|_| part["source"]["type"] == "base64")
        }),
        Api::Gemini => part.get("inlineData").map(|source| of_fields(source, "mimeType")),
    }
}
