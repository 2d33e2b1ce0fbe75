//! The fixtures of all scenarios, as they were when the evaluation began.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Digest};
use serde_json::json;

use crate::{AttemptRunner, EvalError, Fixture, Plan, ScratchDirectory};

pub struct Dataset {
    /// A hash of the tasks, the graders and the fixtures' files. It is the same on any machine.
    pub digest: Digest,
    /// One for each scenario.
    pub fixtures: Vec<Arc<Fixture>>,
    scratch: ScratchDirectory,
}

impl Dataset {
    /// Copies each fixture once, and runs its set-up.
    pub fn prepare(
        plan: &Plan,
        runner: &dyn AttemptRunner,
        cancel: &Cancel,
    ) -> Result<Self, EvalError> {
        let scratch = ScratchDirectory::new(&plan.temp_root)?;
        let (mut known, mut fixtures) = (BTreeMap::new(), Vec::new());
        for scenario in &plan.scenarios {
            let key = (&scenario.fixture, &scenario.setup, scenario.insists_on_preserving());
            if !known.contains_key(&key) {
                let directory = scratch.path().join(format!("fixture-{}", known.len()));
                let prepared = Fixture::prepare(scenario, directory, plan, runner, cancel);
                cancel.raised().map_or(Ok(()), |_| Err(EvalError::Interrupted))?;
                let path = scenario.fixture.clone();
                let prepared = prepared.map_err(|cause| EvalError::Fixture { path, cause })?;
                known.insert(key, Arc::new(prepared));
            }
            fixtures.extend(known.get(&key).cloned());
        }
        Ok(Self { digest: digest(&plan.scenarios, &fixtures), fixtures, scratch })
    }

    /// The temporary directory that holds the copies. It is removed when the dataset is dropped.
    pub fn directory(&self) -> &Path {
        self.scratch.path()
    }
}

fn digest(scenarios: &[Scenario], fixtures: &[Arc<Fixture>]) -> Digest {
    let one = |(scenario, fixture): (&Scenario, &Arc<Fixture>)| {
        let Scenario { id, input, repetitions, setup, checks, graders, fixture: _, script: _ } =
            scenario;
        json!([id, input, repetitions, setup, checks, graders, fixture.tree])
    };
    Digest::of(json!(scenarios.iter().zip(fixtures).map(one).collect::<Vec<_>>()).to_string())
}
