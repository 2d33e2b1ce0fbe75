//! Where each session is, and the key of each call whose result its host may not have got.

use probatum_core::{CallKey, Digest, RunId};
use serde_json::json;

use super::{Registry, Result, json_in, now};
use crate::RunnerProject;
use crate::secret::random;

/// After this long, an identical call is a new call and not a retry.
const KEPT_FOR_SECONDS: i64 = 3600;

impl Registry {
    pub(crate) fn note_session(&self, session: RunId, project: &RunnerProject) -> Result<()> {
        let values = (session.to_string(), json!(project).to_string());
        self.change("INSERT OR IGNORE INTO sessions VALUES (?, ?)", values).map(drop)
    }

    pub(crate) fn project_of(&self, session: RunId) -> Result<Option<RunnerProject>> {
        let query = "SELECT project FROM sessions WHERE id = ?";
        Ok(self.select(query, [session.to_string()], |row| json_in(row, 0))?.pop())
    }

    /// The key of an identical call whose result may have been lost and that `is_free`, or else a new one. Also
    /// returns whether it is from before this process.
    ///
    /// A result that was sent just before a crash may be lost too. So a call stays until the next of its session.
    pub(crate) fn open_call(
        &self,
        identity: Digest,
        session: Option<RunId>,
        is_free: impl Fn(&CallKey) -> bool,
    ) -> Result<(CallKey, bool)> {
        self.change("DELETE FROM calls WHERE made < ?", [now() - KEPT_FOR_SECONDS])?;
        let earlier = self.select(
            "SELECT key, boot != ?2 FROM calls WHERE identity = ?1 AND (boot != ?2 OR NOT is_delivered) ORDER BY rowid",
            (identity.0, self.boot),
            |row| Ok((CallKey(Digest(row.get(0)?)), row.get(1)?)),
        )?;
        let new = (CallKey(Digest(random()?)), false);
        let (key, is_inherited) = earlier.into_iter().find(|(key, _)| is_free(key)).unwrap_or(new);
        let session = session.unwrap_or(key.session()).to_string();
        let values = (key.0.0, identity.0, &session, now(), self.boot);
        self.change("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, 0)", values)?;
        self.change("DELETE FROM calls WHERE session = ? AND is_delivered", [&session])?;
        Ok((key, is_inherited))
    }

    pub(crate) fn note_delivery(&self, key: CallKey) -> Result<()> {
        self.change("UPDATE calls SET is_delivered = 1 WHERE key = ?", [key.0.0]).map(drop)
    }

    /// Called at shutdown, once the last answers have been sent.
    pub(crate) fn forget_delivered_calls(&self) -> Result<()> {
        self.change("DELETE FROM calls WHERE boot = ? AND is_delivered", [self.boot]).map(drop)
    }
}
