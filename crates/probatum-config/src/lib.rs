//! Loads, layers, validates and trusts Probatum's config.
//!
//! Each file, and the flags, becomes a `Layer` that is valid on its own; the layers then fold into
//! a [`Config`]. To add a key, give its section in `keys` a field and a line in that section's
//! `apply`. Parsing, errors, suggestions and the schema follow from the field.

mod agents;
mod checks;
mod command;
mod config;
mod error;
mod excerpt;
mod extensions;
mod flags;
mod flow;
mod init_file;
mod keys;
mod layer;
mod loader;
mod merge_rules;
mod number;
mod path;
mod project_file;
mod provider;
mod sandbox;
mod scenarios;
mod skills;
mod source;
mod suggest;
mod team;
mod trust_summary;
mod yaml;

pub use config::{CheckSource, Config};
use error::Result;
pub use error::{ConfigError, InvalidSetting};
pub use extensions::{BuiltInTools, Function};
pub use flags::Flags;
pub use keys::schema;
pub use loader::{FILE_NAME, Loader};
pub use project_file::ProjectFile;
pub use scenarios::load_scenarios;
pub use skills::discover_skills;
