//! What files cost that a run ignores, or that it writes into one directory.

use std::fs;

use serde_json::json;

use super::{Bench, LEVEL, LINEAR, bytes_in};
use crate::Result;
use crate::benchmarks::speed::model::Call;
use crate::benchmarks::speed::process::Watch;
use crate::benchmarks::speed::project;
use crate::benchmarks::speed::report::{Samples, Target, judge};

const TURNS: usize = 100;
/// Two equal runs differ in their ids and times, and so by a few bytes or a page of the database.
const NO_MORE_STORED: Target = Target::AtMost(1.02);

impl Bench {
    pub(super) fn ignored_files(&self) -> Result<()> {
        let files = self.options.size(100_000);
        let projects = [project::with_ignored(files)?, project::with_ignored(0)?];
        let [mut times, mut stored] = <[[Samples; 2]; 2]>::default();
        for round in 0..self.options.rounds {
            for side in [round % 2, 1 - round % 2] {
                let (project, probatum) = (&projects[side], self.probatum()?);
                // Also warms the kernel's cache of directories.
                let found = project::files_in(project)?.len();
                if found != project::SMALL + [files, 0][side] {
                    return Err(format!("{} has {found} files", project.display()).into());
                }
                rustix::fs::sync();
                times[side].time(probatum.work_to_a_proof(project, TURNS)?.process.took);
                stored[side].bytes(bytes_in(&probatum.state())?);
            }
        }
        let measure = format!("{TURNS} shell turns and a check beside {files} ignored files");
        judge(&measure, &times[0], "Without them", &times[1], LEVEL);
        judge("Stored after that run", &stored[0], "Without them", &stored[1], NO_MORE_STORED);
        Ok(())
    }

    pub(super) fn wide_directory(&self) -> Result<()> {
        let many = self.options.size(2000);
        let [mut stored_few, mut stored_many] = <[Samples; 2]>::default();
        for _ in 0..self.options.rounds {
            stored_few.bytes(self.stored_after_writes(many / 10)?);
            stored_many.bytes(self.stored_after_writes(many)?);
        }
        let measure = format!("Stored after {many} calls that each add a file to one directory");
        judge(&measure, &stored_many, &format!("After {}", many / 10), &stored_few, LINEAR);
        Ok(())
    }

    fn stored_after_writes(&self, count: usize) -> Result<u64> {
        let (project, probatum) = (project::empty()?, self.probatum()?);
        let file =
            |number| (format!("wide/file-{number}.txt"), format!("This is file {number}.\n"));
        let files = Vec::from_iter((0..count).map(file));
        let turns = Vec::from_iter(files.iter().map(|(path, text)| {
            let arguments = json!({ "path": path, "content": text });
            vec![Call { tool: "write", arguments, prints: path.clone() }]
        }));
        probatum.play(project.path(), &["run", "--no-check", "Write."], &turns, Watch::Time)?;
        for (path, text) in &files {
            if !fs::read_to_string(project.path().join(path)).is_ok_and(|found| found == *text) {
                return Err(format!("{path} was not written").into());
            }
        }
        bytes_in(&probatum.state())
    }
}
