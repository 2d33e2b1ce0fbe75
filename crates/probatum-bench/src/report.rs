//! The samples, how the lanes compare, and the strict gate.

use std::collections::BTreeMap;

use probatum_core::Digest;
use probatum_prover::{CallMode, RuntimeProof, SampleCost, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::oracle::OracleResult;
use crate::{DriverFault, Manifest, Matrix};
use probatum_runtime::text::name_of;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub report_version: u32,
    pub target: String,
    pub manifest_version: u32,
    pub source_revision: String,
    pub driver: String,
    /// No real model chose the calls. Only a built-in driver can say so.
    pub simulated: bool,
    pub samples: Vec<Sample>,
    #[serde(default, skip_deserializing)]
    pub lanes: Vec<CallModeFigures>,
    /// Absent without `--strict`.
    #[serde(default, skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub strict_passed: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub case_id: String,
    /// The lane that the driver was told to use.
    pub lane: CallMode,
    pub repetition: u32,
    pub status: Status,
    pub(crate) case_fingerprint: Digest,
    pub(crate) fixture_identity: Digest,
    pub(crate) driver: DriverReport,
    pub(crate) oracle: OracleResult,
    pub(crate) proof: StoredProof,
    pub observed: Option<SampleCost>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DriverReport {
    pub status: Status,
    pub fault: Option<DriverFault>,
    pub milliseconds: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredProof {
    Known(RuntimeProof),
    /// Of another version, and kept as it is.
    Other(Map<String, Value>),
}

/// One case in one lane. The figures are medians over the samples that passed, since failing early is cheap.
#[derive(Serialize)]
pub struct CallModeFigures {
    pub case_id: String,
    pub lane: CallMode,
    pub samples: usize,
    pub passed: usize,
    /// The samples in which the ledger shows nested calls.
    pub used_code_mode: usize,
    pub calls: Option<u64>,
    pub nested_calls: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub bytes_received: Option<u64>,
    pub milliseconds: Option<u64>,
}

impl Sample {
    /// Recomputes the status from the driver's report, the oracle and the proof.
    pub(crate) fn judged(self) -> Self {
        let parts = [
            self.driver.status,
            self.oracle.status,
            fail_if(self.driver.fault.is_some() || !self.oracle.reasons.is_empty()),
            self.proven(),
        ];
        let status = parts.into_iter().fold(Status::Pass, Status::max);
        Self { status, ..self }
    }

    fn proven(&self) -> Status {
        match (self.current_case(), &self.proof) {
            (Some(case), StoredProof::Known(proof)) => match proof.status(&case.checks()) {
                Status::Pass => {
                    let seen = [proof.fixture_identity, self.oracle.fixture_identity];
                    fail_if(seen != [Some(self.fixture_identity); 2] || !self.keeps_to_its_lane())
                }
                worse => worse,
            },
            _ => Status::Partial,
        }
    }

    fn keeps_to_its_lane(&self) -> bool {
        self.observed.is_some_and(|observed| match self.lane {
            CallMode::Free => true,
            asked => (asked == CallMode::CodeMode) == (observed.lane == CallMode::CodeMode),
        })
    }

    fn current_case(&self) -> Option<&'static super::Case> {
        let case = Manifest::get().case(&self.case_id);
        case.filter(|case| case.fingerprint() == self.case_fingerprint)
    }

    /// Why the sample did not pass, in the JSON report's terms.
    pub fn causes(&self) -> Vec<String> {
        let mut causes = Vec::new();
        if self.driver.status != Status::Pass {
            let cause = self.driver.fault.map_or(name_of(self.driver.status), name_of);
            causes.push(format!("driver: {cause}"));
        }
        if self.driver.fault == Some(DriverFault::BadResult) {
            let form = r#"{"status": "pass", "session_id": ID}"#;
            causes
                .push(format!("the result must be {form}, with the id that work_on_project gave"));
        }
        if self.status == Status::Unsupported {
            return causes;
        }
        causes.extend(self.oracle.reasons.iter().map(|it| format!("oracle: {}", name_of(it))));
        match &self.proof {
            StoredProof::Known(proof) if proof.version == RuntimeProof::VERSION => {
                causes.extend(proof.checks.iter().filter_map(|check| {
                    Some(format!("{}: {}", name_of(check.name), name_of(check.reason?)))
                }));
            }
            _ => causes.push("the proof is of another version".to_owned()),
        }
        if self.current_case().is_none() {
            causes.push("the case is of another version".to_owned());
        }
        if causes.is_empty() && self.status != Status::Pass {
            causes.push("the proof is incomplete, or of another fixture or lane".to_owned());
        }
        causes
    }
}

fn fail_if(is_wrong: bool) -> Status {
    if is_wrong { Status::Fail } else { Status::Pass }
}

impl Report {
    pub const VERSION: u32 = 1;

    pub fn new(
        source_revision: String,
        driver: String,
        simulated: bool,
        samples: Vec<Sample>,
    ) -> Self {
        let manifest = Manifest::get();
        Self {
            report_version: Self::VERSION,
            target: manifest.target.clone(),
            manifest_version: manifest.version,
            source_revision,
            driver,
            simulated,
            samples,
            lanes: Vec::new(),
            strict_passed: None,
        }
    }

    /// Recomputes every status and figure from the samples. `strict` is the matrix that must have passed.
    pub fn concluded(mut self, strict: Option<&Matrix>) -> Self {
        self.samples = self.samples.into_iter().map(Sample::judged).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for sample in &self.samples {
            groups.entry((&sample.case_id, sample.lane)).or_default().push(sample);
        }
        self.lanes = groups.values().map(|samples| CallModeFigures::of(samples)).collect();
        self.strict_passed = strict.map(|matrix| {
            self.fills(matrix) && self.samples.iter().all(|sample| sample.status == Status::Pass)
        });
        self
    }

    /// Whether it has exactly the samples of `matrix`, each on a fixture of its own.
    pub fn fills(&self, matrix: &Matrix) -> bool {
        let cells = matrix.cells().into_iter();
        let mut wanted = Vec::from_iter(cells.map(|(case, lane, nth)| (&case.id, lane, nth)));
        let by_fixture =
            BTreeMap::from_iter(self.samples.iter().map(|it| (it.fixture_identity, it)));
        let mut taken =
            Vec::from_iter(by_fixture.values().map(|it| (&it.case_id, it.lane, it.repetition)));
        wanted.sort();
        taken.sort();
        let manifest = Manifest::get();
        (&self.target, self.manifest_version) == (&manifest.target, manifest.version)
            && taken == wanted
            && taken.len() == self.samples.len()
    }
}

impl CallModeFigures {
    /// `samples` are of one case and lane, and there is at least one.
    fn of(samples: &[&Sample]) -> Self {
        let passed = Vec::from_iter(samples.iter().filter(|sample| sample.status == Status::Pass));
        let median = |figure: fn(SampleCost) -> u64| {
            let mut all =
                Vec::from_iter(passed.iter().filter_map(|sample| sample.observed.map(figure)));
            all.sort_unstable();
            Some(all.get(all.len() / 2)?.midpoint(all[(all.len() - 1) / 2]))
        };
        let observed = samples.iter().filter_map(|sample| sample.observed);
        Self {
            case_id: samples[0].case_id.clone(),
            lane: samples[0].lane,
            samples: samples.len(),
            passed: passed.len(),
            used_code_mode: observed.filter(|observed| observed.lane == CallMode::CodeMode).count(),
            calls: median(|it| it.calls),
            nested_calls: median(|it| it.nested_calls),
            bytes_sent: median(|it| it.bytes_sent),
            bytes_received: median(|it| it.bytes_received),
            milliseconds: median(|it| it.milliseconds),
        }
    }
}
