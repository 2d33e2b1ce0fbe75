//! Evaluations across machines. Temporal hands out the attempts, and an object store holds all else.
//!
//! The store is the record: an attempt counts when its slot there is filled, which can happen once. Temporal's history
//! holds only the hash of a work order and positions in it.

mod activity;
mod archive;
mod attempt_executor;
mod cluster;
mod error;
mod results;
mod retry;
mod shared_store;
mod submission;
mod temporal_client;
mod work_order;
mod worker;
mod workflows;

pub use cluster::Cluster;
pub use error::ClusterError;
pub use shared_store::StoreUrl;
pub use submission::{Submission, SubmissionEvent};
pub use work_order::EvaluationSpec;
pub use worker::{WorkerEvent, WorkerHost};

type Result<T = (), E = ClusterError> = std::result::Result<T, E>;
