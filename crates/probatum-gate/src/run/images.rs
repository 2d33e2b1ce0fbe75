//! Keeps the images that tools return, and finds them again.

use probatum_core::{Digest, Image, StoredImage};
use serde::Deserialize;
use serde_json::Value;

use super::Run;
use crate::RunError;

impl Run {
    pub fn keep_image(&self, image: &Image) -> Result<StoredImage, RunError> {
        Ok(image.store(self.content())?)
    }

    /// The image that a call's result names. A result can hold any hash, so only one that is on this run's record as
    /// an image counts.
    pub fn image_in(&self, result: &Value) -> Result<Option<Image>, RunError> {
        let named = Digest::deserialize(&result["image"]["sha256"]).ok();
        let stored = named.and_then(|hash| self.read(|state| state.images.get(&hash).copied()));
        Ok(stored.map(|image| image.load(self.content())).transpose()?)
    }
}
