//! Evaluations across machines. Temporal hands out the attempts, and an object store holds all else.
//!
//! The store is the record: an attempt counts when its slot there is filled, which can happen once. Temporal's
//! history holds only the hash of an order and positions in it.

mod archive;
mod books;
mod cluster;
mod depot;
mod error;
mod order;
mod patience;
mod server;
mod shift;
mod submission;
mod worker;
mod workflows;
mod workshop;

pub use cluster::Cluster;
pub use depot::StoreUrl;
pub use error::ClusterError;
pub use order::Brief;
pub use submission::{News, Submission};
pub use worker::{Happening, Site};

type Result<T = (), E = ClusterError> = std::result::Result<T, E>;
