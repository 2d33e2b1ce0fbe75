//! An image as a model is shown it, in no provider's format.

use std::sync::Arc;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Body, ContentStore};

/// How many images the user may send with one message.
pub const MOST_ATTACHED_IMAGES: usize = 8;

/// The two formats that every provider takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MediaType {
    #[serde(rename = "image/png")]
    Png,
    #[serde(rename = "image/jpeg")]
    Jpeg,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: MediaType,
    pub width: u32,
    pub height: u32,
    pub data: Arc<[u8]>,
}

/// Stands in an event for an image, whose bytes stay in the private store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StoredImage {
    pub media_type: MediaType,
    pub width: u32,
    pub height: u32,
    #[serde(flatten)]
    pub body: Body,
}

impl fmt::Display for MediaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
        })
    }
}

impl Image {
    pub fn store(&self, content: &dyn ContentStore) -> io::Result<StoredImage> {
        let &Self { media_type, width, height, ref data } = self;
        Ok(StoredImage { media_type, width, height, body: content.put(data)? })
    }
}

impl StoredImage {
    pub fn load(self, content: &dyn ContentStore) -> io::Result<Image> {
        let Self { media_type, width, height, body } = self;
        Ok(Image { media_type, width, height, data: content.get(body.sha256)?.into() })
    }
}
