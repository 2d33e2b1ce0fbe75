//! Gives each call an idempotency key. Hosts send none, so a call counts as a retry if an identical one's result
//! was never delivered.

use probatum_core::{CallKey, Cancel, Digest, ErrorKind, RunId};
use probatum_mcp::{HostReply, ReplyChannel, identity};
use serde_json::{Map, Value};

use super::{CallRouter, SharedByRouters};
use crate::registry::Result;

pub(super) struct AssignedKey<'a> {
    routing: &'a SharedByRouters,
    channel: &'a ReplyChannel,
    pub key: CallKey,
    /// From an earlier process, which may have delivered its result.
    pub is_inherited: bool,
}

impl<'a> AssignedKey<'a> {
    pub(super) fn open(
        CallRouter { routing, caller, .. }: &'a CallRouter,
        tool: &str,
        arguments: &Map<String, Value>,
        session: Option<RunId>,
        channel: &'a ReplyChannel,
    ) -> Result<Self> {
        let identity = Digest::of(format!("{caller} {}", identity(tool, arguments)));
        let mut awaited = routing.awaited.lock();
        let is_free = |key: &CallKey| awaited.get(key).is_none_or(ReplyChannel::is_cut);
        let (key, is_inherited) = routing.registry.open_call(identity, session, is_free)?;
        awaited.insert(key, channel.clone());
        Ok(Self { routing, channel, key, is_inherited })
    }

    /// Notes that the host has its result, after which an identical call is a new call.
    pub(super) fn close(self, reply: &HostReply, cancel: &Cancel) -> Result<()> {
        // A disconnect cancels some hosts' calls. If the work was done by then, its result is undelivered.
        let is_unheard = self.channel.is_cut()
            || cancel.raised().is_some()
                && reply.result.error_kind() != Some(ErrorKind::Interrupted);
        let is_delivered = !reply.is_refusal && !is_unheard;
        if is_delivered { self.routing.registry.note_delivery(self.key) } else { Ok(()) }
    }
}

impl Drop for AssignedKey<'_> {
    fn drop(&mut self) {
        let mut awaited = self.routing.awaited.lock();
        if awaited.get(&self.key) == Some(self.channel) {
            awaited.remove(&self.key);
        }
    }
}
