//! Gives each call a key. A host has none to give, so one that asks again for a result that it never got is known by
//! its identical call.

use probatum_core::{CallKey, Cancel, Digest, ErrorKind, RunId};
use probatum_mcp::{Line, Reply, identity};
use serde_json::{Map, Value, json};

use super::{Exchange, Switchboard};
use crate::registry::Result;

pub(super) struct Docket<'a> {
    exchange: &'a Exchange,
    line: &'a Line,
    pub key: CallKey,
    /// From an earlier process, which may have delivered its result.
    pub is_inherited: bool,
}

impl<'a> Docket<'a> {
    pub(super) fn open(
        Switchboard { exchange, caller, .. }: &'a Switchboard,
        tool: &str,
        arguments: &Map<String, Value>,
        session: Option<RunId>,
        line: &'a Line,
    ) -> Result<Self> {
        let identity = Digest::of(format!("{caller} {}", identity(tool, arguments)));
        let mut attended = exchange.attended.lock();
        let is_free = |key: &CallKey| attended.get(key).is_none_or(Line::is_cut);
        let (key, is_inherited) = exchange.registry.open_call(identity, session, is_free)?;
        attended.insert(key, line.clone());
        Ok(Self { exchange, line, key, is_inherited })
    }

    /// Once the host has its result, the identical call means "again".
    pub(super) fn close(self, reply: &Reply, cancel: &Cancel) -> Result<()> {
        // Hanging up cancels some hosts' calls, too late if the work was done by then.
        let is_unheard = self.line.is_cut()
            || cancel.raised().is_some()
                && reply.result["error_kind"] != json!(ErrorKind::Interrupted);
        if reply.is_refusal || is_unheard {
            Ok(())
        } else {
            self.exchange.registry.note_delivery(self.key)
        }
    }
}

impl Drop for Docket<'_> {
    fn drop(&mut self) {
        let mut attended = self.exchange.attended.lock();
        if attended.get(&self.key) == Some(self.line) {
            attended.remove(&self.key);
        }
    }
}
