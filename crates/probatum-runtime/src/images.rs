//! Reads the files that `--image` names.

use std::fs;
use std::path::{Path, PathBuf};

use probatum_core::{Image, MOST_ATTACHED_IMAGES};
use probatum_workspace::{LARGEST_FILE, PreparedImage};

use crate::failure::Failure;

pub fn read_images(paths: &[PathBuf]) -> Result<Vec<Image>, Failure> {
    if paths.len() > MOST_ATTACHED_IMAGES {
        return Err(Failure::usage(format!(
            "--image: a message takes at most {MOST_ATTACHED_IMAGES} images; put the others in the project, for the model to read"
        )));
    }
    let named = |path: &PathBuf| {
        read_one(path)
            .map_err(|problem| Failure::usage(format!("--image: {} {problem}", path.display())))
    };
    paths.iter().map(named).collect()
}

fn read_one(path: &Path) -> Result<Image, String> {
    let unreadable = |error| format!("cannot be read: {error}");
    let file = path.metadata().map_err(unreadable)?;
    if !file.is_file() {
        return Err("is not a regular file".to_owned());
    }
    if file.len() > LARGEST_FILE {
        return Err(format!("is over {} MiB", LARGEST_FILE >> 20));
    }
    let picture = PreparedImage::of(&fs::read(path).map_err(unreadable)?);
    picture.map(|picture| picture.image).map_err(|error| error.to_string())
}
