//! The connection to Temporal, and the discovery of the workers on it.

use std::collections::{BTreeSet, HashMap};
use std::error::Error;
use std::time::Duration;

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::enums::v1::{TaskQueueKind, TaskQueueType};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeTaskQueueRequest, PollActivityTaskQueueRequest,
};
use tokio::time::{sleep, timeout};

use crate::error::root_cause;
use crate::{ClusterError, Result};

/// The task queue. Each version has its own, so that no worker gets a work order that it would misread.
pub(crate) const QUEUE: &str = concat!("probatum-eval-", env!("CARGO_PKG_VERSION"));
/// A queue without tasks. Workers of all versions poll it under their own queue's name, so that a submitter can list
/// them.
const PRESENCE_QUEUE: &str = "probatum-eval";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_POLL: Duration = Duration::from_secs(70);

#[derive(Clone)]
pub(crate) struct TemporalClient {
    pub client: Client,
    address: String,
}

/// What Temporal, and a report, call this process.
pub(crate) fn own_name() -> String {
    format!("{}@{}", std::process::id(), gethostname::gethostname().to_string_lossy())
}

fn presence_queue() -> Option<TaskQueue> {
    let (name, kind) = (PRESENCE_QUEUE.to_owned(), TaskQueueKind::Normal.into());
    Some(TaskQueue { name, kind, ..TaskQueue::default() })
}

impl TemporalClient {
    pub(crate) async fn connect(address: &str, env: &HashMap<String, String>) -> Result<Self> {
        let connect = async {
            let variables_only = LoadClientConfigProfileOptions::builder().disable_file(true);
            let mut profile = load_client_config_profile(variables_only.build(), Some(env))?;
            profile.address = Some(address.to_owned());
            let namespace = profile.namespace.clone().unwrap_or_else(|| "default".to_owned());
            let mut options = ConnectionOptions::try_from(profile)?;
            options.identity = own_name();
            let connection = timeout(REQUEST_TIMEOUT, Connection::connect(options)).await;
            let connection = connection.map_err(|_| "it does not answer")??;
            Ok::<_, Box<dyn Error>>(Client::new(connection, ClientOptions::new(namespace).build())?)
        };
        let client = connect.await.map_err(|error| failure(address, &*error))?;
        let temporal = Self { client, address: address.to_owned() };
        // A wrong key or namespace shows only in a call that needs them.
        temporal.versions_present().await?;
        Ok(temporal)
    }

    pub(crate) fn failure(&self, error: &(dyn Error + 'static)) -> ClusterError {
        failure(&self.address, error)
    }

    /// Polls the presence queue, and never returns.
    pub(crate) async fn announce_presence(&self) {
        loop {
            let poll = PollActivityTaskQueueRequest {
                namespace: self.client.options().namespace.clone(),
                task_queue: presence_queue(),
                identity: QUEUE.to_owned(),
                ..PollActivityTaskQueueRequest::default()
            };
            let mut poll = poll.into_request();
            poll.set_timeout(LONGEST_POLL);
            self.client.connection().workflow_service().poll_activity_task_queue(poll).await.ok();
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Whether a worker has been seen in the last few minutes. It fails if all were of other versions.
    pub(crate) async fn has_workers(&self) -> Result<bool> {
        let (present, own) = (self.versions_present().await?, version_of(QUEUE));
        if present.is_empty() || present.contains(own) {
            return Ok(!present.is_empty());
        }
        Err(ClusterError::Refused(format!(
            "this is Probatum {own}, and the workers are of {}; start an eval-worker of this version",
            Vec::from_iter(present).join(" and ")
        )))
    }

    async fn versions_present(&self) -> Result<BTreeSet<String>> {
        let question = DescribeTaskQueueRequest {
            namespace: self.client.options().namespace.clone(),
            task_queue: presence_queue(),
            task_queue_type: TaskQueueType::Activity.into(),
            ..DescribeTaskQueueRequest::default()
        };
        let mut question = question.into_request();
        question.set_timeout(REQUEST_TIMEOUT);
        let answer =
            self.client.connection().workflow_service().describe_task_queue(question).await;
        let pollers = answer.map_err(|status| self.failure(&status))?.into_inner().pollers;
        Ok(pollers.iter().map(|poller| version_of(&poller.identity).to_owned()).collect())
    }
}

fn version_of(queue: &str) -> &str {
    queue.trim_start_matches(PRESENCE_QUEUE).trim_start_matches('-')
}

fn failure(address: &str, error: &(dyn Error + 'static)) -> ClusterError {
    ClusterError::Server { address: address.to_owned(), cause: root_cause(error) }
}
