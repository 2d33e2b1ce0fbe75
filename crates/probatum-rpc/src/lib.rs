//! JSON-RPC 2.0 on standard input and output, a message a line, for the front doors that a program starts.

mod connection;
mod error;
mod incoming;
mod lines;

pub use connection::{Connection, Reply};
pub use error::RpcError;
pub use incoming::{Message, next_message};
pub use lines::{JsonLine, read_json_line};
