//! The runners: those that have enrolled, and the one in this process.

pub(crate) mod link;
mod runner;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use probatum_mcp::{ClientId, OfferedProjects};
use probatum_remote::RunnerService;
use probatum_remote::link::ToRunner;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::registry::{Result, RunnerOffer};
use crate::{Access, GrantHolder, Registry};

pub(crate) use runner::{NoAnswer, Runner, RunnerMessage, SentRequest};

pub(crate) struct Runners {
    registry: Arc<Registry>,
    embedded: Option<(Arc<Runner>, RunnerOffer)>,
    /// By the id of their grant, since a name can pass from a revoked runner to a new one.
    enrolled: Mutex<HashMap<String, Arc<Runner>>>,
    started: Instant,
    closing: CancellationToken,
}

impl Runners {
    pub(crate) fn new(registry: Arc<Registry>, service: Option<Arc<RunnerService>>) -> Self {
        let (started, closing) = (Instant::now(), CancellationToken::new());
        let embed = |service: Arc<RunnerService>| {
            let runner = Runner::new(ClientId::local(), started, closing.clone());
            let version = env!("CARGO_PKG_VERSION").to_owned();
            let offer = RunnerOffer { version, projects: service.projects() };
            run_in_process(&service, Arc::clone(&runner));
            (runner, offer)
        };
        let embedded = service.map(embed);
        Self { registry, embedded, enrolled: Mutex::default(), started, closing }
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

    pub(crate) fn all(&self) -> Result<Vec<(Arc<Runner>, RunnerOffer)>> {
        let enrolled =
            self.registry.runners()?.into_iter().filter_map(|grant| match grant.holder {
                GrantHolder::Runner { client_id, offer: Some(offer) } => {
                    Some((self.under(&grant.id, &client_id), offer))
                }
                _ => None,
            });
        Ok(self.embedded.iter().cloned().chain(enrolled).collect())
    }

    pub(crate) fn projects(&self, access: &Access) -> Result<OfferedProjects> {
        let seen = self.all()?.into_iter().flat_map(|(runner, offer)| {
            let scope = access.on(&runner.client_id);
            let paths =
                offer.projects.into_iter().filter(move |path| scope.covers(Path::new(path)));
            paths.map(move |path| (runner.client_id.clone(), PathBuf::from(path)))
        });
        Ok(OfferedProjects::new(seen))
    }

    fn under(&self, grant: &str, client_id: &ClientId) -> Arc<Runner> {
        let new = || Runner::new(client_id.clone(), self.started, self.closing.clone());
        Arc::clone(self.enrolled.lock().entry(grant.to_owned()).or_insert_with(new))
    }
}

/// Links the embedded runner through channels in place of a socket.
fn run_in_process(service: &Arc<RunnerService>, runner: Arc<Runner>) {
    let ((outbox, mut answers), (_, mut orders)) = (mpsc::unbounded_channel(), runner.connect());
    let requests = service.serve_link(outbox);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                Some(answer) = answers.recv() => runner.hear(answer),
                order = orders.recv() => match order {
                    Some(ToRunner::Order { number, order }) => requests.take(number, order),
                    Some(ToRunner::Cancel(number)) => requests.cancel(number),
                    Some(ToRunner::Dismissed(_)) | None => break,
                },
            }
        }
    });
}
