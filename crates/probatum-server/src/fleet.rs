//! The runners: those that have enrolled, and the one in this process.

pub(crate) mod link;
mod runner;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use probatum_mcp::link::Down;
use probatum_mcp::{ClientId, Projects, Station};
pub(crate) use runner::{Heard, Posted, Runner, Unanswered};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::registry::{Offer, Result};
use crate::{Access, Holder, Registry};

pub(crate) struct Fleet {
    registry: Arc<Registry>,
    embedded: Option<(Arc<Runner>, Offer)>,
    /// By the id of their grant, since a name can pass from a revoked runner to a new one.
    enrolled: Mutex<HashMap<String, Arc<Runner>>>,
    started: Instant,
    closing: CancellationToken,
}

impl Fleet {
    pub(crate) fn new(registry: Arc<Registry>, station: Option<Arc<Station>>) -> Self {
        let (started, closing) = (Instant::now(), CancellationToken::new());
        let embed = |station: Arc<Station>| {
            let runner = Runner::new(ClientId::local(), started, closing.clone());
            let offer = Offer {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                projects: station.projects(),
            };
            run_in_process(&station, Arc::clone(&runner));
            (runner, offer)
        };
        Self {
            registry,
            embedded: station.map(embed),
            enrolled: Mutex::default(),
            started,
            closing,
        }
    }

    /// Ends every wait for a runner.
    pub(crate) fn close(&self) {
        self.closing.cancel();
    }

    pub(crate) fn runner(&self, client_id: &ClientId) -> Result<Option<Arc<Runner>>> {
        if client_id.is_local() {
            return Ok(self.embedded.as_ref().map(|(runner, _)| Arc::clone(runner)));
        }
        Ok(self.registry.runner(client_id.as_str())?.map(|grant| self.under(&grant.id, client_id)))
    }

    pub(crate) fn all(&self) -> Result<Vec<(Arc<Runner>, Offer)>> {
        let enrolled =
            self.registry.runners()?.into_iter().filter_map(|grant| match grant.holder {
                Holder::Runner { client_id, offer: Some(offer) } => {
                    Some((self.under(&grant.id, &client_id), offer))
                }
                _ => None,
            });
        Ok(self.embedded.iter().cloned().chain(enrolled).collect())
    }

    pub(crate) fn projects(&self, access: &Access) -> Result<Projects> {
        let seen = self.all()?.into_iter().flat_map(|(runner, offer)| {
            let scope = access.on(&runner.client_id);
            let paths =
                offer.projects.into_iter().filter(move |path| scope.covers(Path::new(path)));
            paths.map(move |path| (runner.client_id.clone(), PathBuf::from(path)))
        });
        Ok(Projects::new(seen))
    }

    fn under(&self, grant: &str, client_id: &ClientId) -> Arc<Runner> {
        let new = || Runner::new(client_id.clone(), self.started, self.closing.clone());
        Arc::clone(self.enrolled.lock().entry(grant.to_owned()).or_insert_with(new))
    }
}

/// A link with no wire.
fn run_in_process(station: &Arc<Station>, runner: Arc<Runner>) {
    let ((outbox, mut answers), (_, mut orders)) = (mpsc::unbounded_channel(), runner.connect());
    let shift = station.begin_shift(outbox);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                Some(answer) = answers.recv() => runner.hear(answer),
                order = orders.recv() => match order {
                    Some(Down::Order { number, order }) => shift.take(number, order),
                    Some(Down::Cancel(number)) => shift.cancel(number),
                    Some(Down::Dismissed(_)) | None => break,
                },
            }
        }
    });
}
