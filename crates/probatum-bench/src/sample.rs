//! Takes one sample: a fresh fixture, the driver, the oracle and the verifier.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io, thread};

use probatum_core::{Body, Cancel, Digest, Interrupt};
use probatum_prover::{
    CallMode, CasePattern, Expected, ExpectedNewFiles, ExpectedTransfer, ProofInput, Status,
    SyntaxTrees,
};
use probatum_store::UntrustedStore;
use probatum_workspace::{TextFile, Workspace};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::concurrent_writer::ConcurrentWriter;
use crate::fixture::{SampleDirectories, read_regular, tree_of};
use crate::manifest::Files;
use crate::oracle::{self, FileDefect};
use crate::report::{DriverReport, StoredProof};
use crate::{Case, CaseKind, DriverClaim, DriverInstructions, LocalLauncher, Manifest, Sample};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriverFault {
    Crashed,
    TimedOut,
    LeftProcesses,
    NoResult,
    BadResult,
}

pub struct SampleTaker<'a> {
    pub launcher: &'a LocalLauncher,
    pub source_revision: String,
    /// With every link resolved, and in no git checkout, whose ignore rules would apply to the fixtures.
    pub temp_root: PathBuf,
}

impl SampleTaker<'_> {
    pub fn sample(&self, case: &Case, lane: CallMode, repetition: u32) -> io::Result<Sample> {
        let fixture = SampleDirectories::new(&self.temp_root, &case.first_files())?;
        // The fixture is held open, so that no other directory can reuse its inode.
        let held = Workspace::open(fixture.path())?;
        let (fixture_identity, case_fingerprint) = (held.identity()?, case.fingerprint());
        let private = SampleDirectories::new(&self.temp_root, &Files::new())?;
        let instructions = instructions(case, lane, fixture.path(), private.path());
        let label = json!({
            "case_id": case.id,
            "source_revision": self.source_revision,
            "case_fingerprint": case_fingerprint,
            "fixture_identity": fixture_identity,
        })
        .to_string();
        UntrustedStore::prepare(&instructions.trace_root, &label)?;

        let began = Instant::now();
        let (fault, witnessed) = self.drive(case, &instructions, &private.path().join("tmp"))?;
        let milliseconds = began.elapsed().as_millis() as u64;
        let claim = read_claim(&instructions.driver_result);
        let fault = fault.or(claim.err());

        let (oracle, found) =
            oracle::consult(fixture.path(), fixture_identity, &case.endings(), witnessed);
        let tree_of = |files: &Files| tree_of(files, &self.temp_root);
        let expected = Expected {
            rule: self.rule(case, &found)?,
            checks: case.checks(),
            lane,
            session: claim.ok().and_then(|claim| claim.session_id),
            fixture: instructions.workspace,
            fixture_identity,
            first_tree: tree_of(&case.first_files())?,
            last_trees: case.endings().iter().map(tree_of).collect::<Result<_, _>>()?,
        };
        let examination =
            ProofInput::of(UntrustedStore::open(&instructions.trace_root, &label), &expected);
        let trees = match examination.scripts().as_slice() {
            [] => Some(SyntaxTrees::new()),
            scripts => self.launcher.parse(scripts).ok(),
        };
        let status =
            claim.ok().filter(|_| fault.is_none()).map_or(Status::Fail, |claim| claim.status);
        let sample = Sample {
            case_id: case.id.clone(),
            lane,
            repetition,
            status,
            case_fingerprint,
            fixture_identity,
            driver: DriverReport { status, fault, milliseconds },
            oracle,
            proof: StoredProof::Known(examination.prove(trees.as_ref())),
            observed: examination.measures(),
        };
        Ok(sample.judged())
    }

    fn drive(
        &self,
        case: &Case,
        instructions: &DriverInstructions,
        temp: &Path,
    ) -> io::Result<(Option<DriverFault>, Option<FileDefect>)> {
        let markers = instructions.fixture_coordination.as_path();
        [temp, markers].into_iter().try_for_each(fs::create_dir)?;
        let concurrent_writer = match &case.task {
            CaseKind::Stale { path, added, .. } => {
                Some(ConcurrentWriter::new(instructions.workspace.join(path), added)?)
            }
            _ => None,
        };
        let stop = Cancel::default();
        thread::scope(|scope| {
            let attending = scope.spawn(|| concurrent_writer?.attend(markers, &stop));
            let fault = self.launcher.drive(instructions, temp);
            stop.raise(Interrupt::ShutDown);
            Ok((fault?, attending.join().unwrap_or(Some(FileDefect::WriterRefused))))
        })
    }

    /// `found` are the files as the oracle read them.
    fn rule(&self, case: &Case, found: &Files) -> io::Result<CasePattern> {
        let (first, endings, script) = (case.first_files(), case.endings(), case.script.clone());
        let body = |files: &Files, path: &str| Body::of(files.get(path).map_or(&[], Vec::as_slice));
        let contents = |path: &str| -> Vec<Digest> {
            endings.iter().map(|files| body(files, path).sha256).collect()
        };
        let creation = |scripts| ExpectedNewFiles {
            files: case.results.keys().map(|path| (path.clone(), contents(path))).collect(),
            scripts,
        };
        Ok(match &case.task {
            CaseKind::Transfers { copies } => {
                let transfer = |(from, to): (&String, &String)| ExpectedTransfer {
                    source: from.clone(),
                    destination: to.clone(),
                    content: body(&first, from),
                };
                let transfers = copies.iter().map(transfer).collect();
                CasePattern::Transfers { transfers, creation: creation(vec![script]) }
            }
            CaseKind::Outputs => {
                let read_back = case.results.keys().map(|path| (path.clone(), body(found, path)));
                let read_back = read_back.collect();
                CasePattern::Outputs { creation: creation(vec![script]), read_back }
            }
            CaseKind::Repair { exit_code, signs } => {
                let (signs, repair) = (signs.clone(), case.repair.clone());
                CasePattern::Repair { script, exit_code: *exit_code, signs, repair }
            }
            CaseKind::Join { writer } => CasePattern::Join {
                script,
                creation: creation(vec![writer.clone(), writer.replace("\\n", "")]),
            },
            CaseKind::Stale { path, old_text, new_text, .. } => {
                let disturbed = case.disturbed_files();
                CasePattern::Stale {
                    path: path.clone(),
                    old_text: old_text.clone(),
                    new_text: new_text.clone(),
                    contents: [&first, &disturbed, &endings[0]]
                        .map(|files| body(files, path).sha256),
                    disturbed_tree: tree_of(&disturbed, &self.temp_root)?,
                }
            }
            CaseKind::Missing { path } => CasePattern::Missing { path: path.clone() },
        })
    }
}

fn instructions(
    case: &Case,
    lane: CallMode,
    workspace: &Path,
    private: &Path,
) -> DriverInstructions {
    let manifest = Manifest::get();
    DriverInstructions {
        case_id: case.id.clone(),
        target: manifest.target.clone(),
        lane,
        prompt: case.prompt(lane, workspace),
        workspace: workspace.to_owned(),
        trace_root: private.join("trace"),
        driver_result: private.join("result.json"),
        fixture_environment: json!(manifest.environment).to_string(),
        fixture_command: case.script.clone(),
        fixture_repair: case.repair.clone(),
        fixture_coordination: private.join("markers"),
    }
}

fn read_claim(path: &Path) -> Result<DriverClaim, DriverFault> {
    let bytes = read_regular(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => DriverFault::NoResult,
        _ => DriverFault::BadResult,
    })?;
    serde_json::from_str(&TextFile::of(&bytes, None).text).map_err(|_| DriverFault::BadResult)
}
