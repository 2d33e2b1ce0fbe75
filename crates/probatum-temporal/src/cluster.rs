//! A Temporal server and a store, which the submitter and the workers share.

use std::collections::HashMap;

use probatum_core::Cancel;
use tokio::runtime::{Builder, Runtime};

use crate::shared_store::SharedStore;
use crate::temporal_client::TemporalClient;
use crate::{Result, StoreUrl};

pub struct Cluster {
    pub(crate) temporal: TemporalClient,
    pub(crate) shared: SharedStore,
    pub(crate) runtime: Runtime,
}

impl Cluster {
    /// `env` has the `TEMPORAL_` and `AWS_` variables. Both services have answered when this returns.
    pub fn connect(address: &str, store: &StoreUrl, env: &HashMap<String, String>) -> Result<Self> {
        // It fails only where a provider is installed already.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it is far lighter to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let temporal = runtime.block_on(TemporalClient::connect(address, env))?;
        let shared = SharedStore::open(store, env, runtime.handle().clone())?;
        Ok(Self { temporal, shared, runtime })
    }
}

pub(crate) async fn raised(cancel: &Cancel) {
    let (wake, woken) = tokio::sync::oneshot::channel();
    let _subscription = cancel.subscribe(move || wake.send(()).unwrap_or(()));
    woken.await.ok();
}

/// A name that no other process chooses.
pub(crate) fn random_name() -> std::io::Result<String> {
    Ok(hex::encode(getrandom::u64().map_err(std::io::Error::other)?.to_be_bytes()))
}
