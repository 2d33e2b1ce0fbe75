//! Projects as people really keep them, with no config.

mod checks;
mod files;
mod grants;
mod hosts;
mod instructions;
mod toolchains;
mod unattended;
