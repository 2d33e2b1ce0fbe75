//! Makes runs and finds them again.

use std::path::{Path, PathBuf};

use probatum_core::{Event, Record, RecordedTerms, RunId};
use rusqlite::Row;
use rusqlite::types::Type;

use crate::{Store, StoreError};

/// The two ends of a run's chain: enough to list it without reading it all.
#[derive(Debug, Clone)]
pub struct RunInfo {
    pub id: RunId,
    /// `None` where the record is damaged.
    pub first: Option<Record>,
    /// The latest start, resume or finish.
    pub last: Option<Record>,
}

impl Store {
    pub fn create_run(&self, project: &Path) -> Result<RunId, StoreError> {
        let mut id = RunId([0; 6]);
        getrandom::fill(&mut id.0).map_err(StoreError::Random)?;
        self.create_run_as(id, project).map(|()| id)
    }

    /// May be repeated, until the run has an event.
    pub fn create_run_as(&self, id: RunId, project: &Path) -> Result<(), StoreError> {
        let insert = "INSERT INTO runs (id, project) SELECT ?1, ?2
             WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1 AND project = ?2)
                OR EXISTS (SELECT 1 FROM events WHERE run = ?1)";
        self.with(|inner| inner.connection.execute(insert, (id.to_string(), key(project))))
            .map(drop)
    }

    /// The newest runs first, of one project or of all.
    pub fn runs(&self, project: Option<&Path>, most: u32) -> Result<Vec<RunInfo>, StoreError> {
        self.runs_in(project, None, most)
    }

    /// As [`Self::runs`], with those of the folders in `project`.
    pub fn runs_under(&self, project: &Path, most: u32) -> Result<Vec<RunInfo>, StoreError> {
        self.runs_in(Some(project), Some(key(&project.join(""))), most)
    }

    fn runs_in(
        &self,
        project: Option<&Path>,
        prefix: Option<&[u8]>,
        most: u32,
    ) -> Result<Vec<RunInfo>, StoreError> {
        let query =
            "SELECT id,
                    (SELECT record FROM events WHERE run = id ORDER BY seq LIMIT 1) AS first,
                    (SELECT record FROM events WHERE run = id AND record GLOB '{\"type\":\"run_*'
                     ORDER BY seq DESC LIMIT 1)
             FROM runs WHERE (?1 IS NULL OR project = ?1 OR substr(project, 1, length(?3)) = ?3) AND first IS NOT NULL
             ORDER BY number DESC LIMIT ?2";
        let record = |json: String| serde_json::from_str(&json).ok();
        let info = |row: &Row<'_>| {
            let last = row.get::<_, Option<_>>(2)?.and_then(record);
            Ok(RunInfo { id: run_id(row)?, first: record(row.get(1)?), last })
        };
        self.select(query, (project.map(key), most, prefix), info)
    }

    /// Whether the last thing that a person was asked in `run` may still be open. It spares most runs a full reading.
    pub fn may_be_asking(&self, run: RunId) -> Result<bool, StoreError> {
        let query = "SELECT record GLOB '{\"type\":\"approval_requested*' FROM events
             WHERE run = ? AND (record GLOB '{\"type\":\"approval_requested*' OR record GLOB '{\"type\":\"run_finished*')
             ORDER BY seq DESC LIMIT 1";
        Ok(self.select(query, [run.to_string()], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// Whether an undo or a redo has come after the run's last start or end.
    pub fn was_restored(&self, run: RunId) -> Result<bool, StoreError> {
        let query = "SELECT record GLOB '{\"type\":\"restore_*' FROM events
             WHERE run = ? AND (record GLOB '{\"type\":\"restore_*' OR record GLOB '{\"type\":\"run_*')
             ORDER BY seq DESC LIMIT 1";
        Ok(self.select(query, [run.to_string()], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// The exact path of the directory that `run` works in.
    pub fn project_of(&self, run: RunId) -> Result<PathBuf, StoreError> {
        let select = "SELECT project FROM runs WHERE id = ?";
        let bytes: Vec<u8> = self.with(|inner| {
            inner.connection.query_row(select, [run.to_string()], |row| row.get(0))
        })?;
        Ok(probatum_os::path_of(&bytes).to_owned())
    }

    /// The terms that `run` started under, without reading its chain.
    pub fn terms(&self, run: RunId) -> Result<Option<Box<RecordedTerms>>, StoreError> {
        let query = "SELECT record FROM events WHERE run = ? AND seq = 1";
        let first = self.select(query, [run.to_string()], |row| row.get::<_, String>(0))?.pop();
        Ok(match first.and_then(|json| serde_json::from_str(&json).ok()) {
            Some(Record { event: Event::RunStarted(terms), .. }) => Some(terms),
            _ => None,
        })
    }

    /// Finds a run by its id, a unique prefix of it, or `last`: the newest run of `project`.
    pub fn find_run(&self, name: &str, project: &Path) -> Result<RunId, StoreError> {
        let prefix = name.trim().to_ascii_lowercase();
        if prefix == "last" {
            return self.runs(Some(project), 1)?.pop().map(|run| run.id).ok_or(StoreError::NoRuns);
        }
        let query = "SELECT id FROM runs WHERE ?1 != '' AND instr(id, ?1) = 1 LIMIT 2";
        match self.select(query, [prefix], run_id)?.as_slice() {
            [run] => Ok(*run),
            [] => Err(StoreError::UnknownRun(name.to_owned())),
            _ => Err(StoreError::AmbiguousRun(name.to_owned())),
        }
    }

    pub(crate) fn has_run(&self, run: RunId) -> Result<bool, StoreError> {
        let query = "SELECT id FROM runs WHERE id = ?";
        Ok(!self.select(query, [run.to_string()], run_id)?.is_empty())
    }
}

pub(crate) fn key(project: &Path) -> &[u8] {
    project.as_os_str().as_encoded_bytes()
}

pub(crate) fn run_id(row: &Row<'_>) -> rusqlite::Result<RunId> {
    let text: String = row.get(0)?;
    text.parse()
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(error)))
}
