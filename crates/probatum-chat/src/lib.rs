//! A chat: one run with several messages, and the commands that a person gives between them. A terminal and an
//! editor each show it as a [`ChatScreen`].

mod controller;
pub mod mentions;
mod screen;
pub mod slash_commands;
mod status;
mod switches;

pub use controller::{ChatController, ChatOptions, ChatWork};
pub use screen::{ChatFrontend, ChatScreen, ChatUpdate, JobContext};
pub use status::{ChatStatus, RunStatus};
pub use switches::{Switches, describe_mode};
