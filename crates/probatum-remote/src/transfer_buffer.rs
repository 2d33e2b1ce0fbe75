//! Holds the files that are on their way to or from another runner, while the server passes them on in pieces.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use probatum_core::{CallKey, Cancel, ErrorKind};
use probatum_mcp::{FileInTransit, Refusal, RemoteSessions, ReplyChannel};
use probatum_runtime::CallResult;

use crate::link::{FileChunk, TRANSFER_TIMEOUT};

const PIECE_BYTES: usize = 256 << 10;
/// As much as a file tool takes.
const LARGEST_FILE: usize = 64 << 20;
const MOST_ARRIVING: usize = 8;
/// A file of which nothing more has come for this long makes room for another.
const STALLED_AFTER: Duration = Duration::from_secs(60);

/// Who waits for each call that came over a link, and the files on their way out and in.
#[derive(Default)]
pub(crate) struct TransferBuffer {
    callers: Mutex<HashMap<CallKey, WaitingCaller>>,
    leaving: Mutex<HashMap<CallKey, OutgoingFile>>,
    arriving: Mutex<HashMap<CallKey, (Vec<u8>, Instant)>>,
}

pub(crate) struct WaitingCaller {
    pub channel: ReplyChannel,
    pub announce: Box<dyn Fn(FileInTransit) + Send>,
}

struct OutgoingFile {
    call: CallKey,
    transfer: FileInTransit,
    bytes: Vec<u8>,
    receipt: Sender<Option<CallResult>>,
}

impl TransferBuffer {
    /// `caller` takes the call over from any earlier one, and hears of what that is sending.
    pub(crate) fn register(&self, call: CallKey, caller: WaitingCaller) {
        let mut callers = self.callers.lock();
        let leaving = self.leaving.lock();
        let own = leaving.values().filter(|file| file.call == call);
        own.for_each(|file| (caller.announce)(file.transfer.clone()));
        callers.insert(call, caller).inspect(|earlier| earlier.channel.cut());
    }

    pub(crate) fn leave(&self, call: CallKey, channel: &ReplyChannel) {
        let mut callers = self.callers.lock();
        if callers.get(&call).is_some_and(|caller| caller.channel == *channel) {
            callers.remove(&call);
        }
    }

    pub(crate) fn piece(&self, transfer_id: CallKey, offset: usize) -> Result<FileChunk, Refusal> {
        let leaving = self.leaving.lock();
        let rest = leaving.get(&transfer_id).and_then(|file| file.bytes.get(offset..));
        let rest = rest
            .ok_or_else(|| Refusal::new(ErrorKind::NotFound, "the file is no longer on its way"))?;
        Ok(FileChunk { offset, bytes: rest[..rest.len().min(PIECE_BYTES)].to_vec() })
    }

    pub(crate) fn acknowledge(&self, transfer_id: CallKey, result: CallResult) {
        if let Some(file) = self.leaving.lock().get(&transfer_id) {
            file.receipt.send(Some(result)).ok();
        }
    }

    /// Returns the whole, or else how much is here. A piece that does not follow on is passed over.
    pub(crate) fn gather(
        &self,
        transfer: &FileInTransit,
        piece: &FileChunk,
    ) -> Result<Result<Vec<u8>, usize>, Refusal> {
        let mut arriving = self.arriving.lock();
        arriving.retain(|_, (_, latest)| latest.elapsed() < STALLED_AFTER);
        let mut bytes = arriving.remove(&transfer.transfer_id).unzip().0.unwrap_or_default();
        if transfer.bytes > LARGEST_FILE || arriving.len() >= MOST_ARRIVING {
            let message = "nothing was written: too much is on its way to that runner";
            return Err(Refusal::new(ErrorKind::TooLarge, message));
        }
        if piece.offset == bytes.len() {
            bytes.extend_from_slice(&piece.bytes);
        }
        let here = bytes.len();
        if here >= transfer.bytes {
            return Ok(Ok(bytes));
        }
        arriving.insert(transfer.transfer_id, (bytes, Instant::now()));
        Ok(Err(here))
    }
}

/// The transfers of one call.
pub(crate) struct CallTransfers {
    pub buffer: Arc<TransferBuffer>,
    pub call: CallKey,
}

impl RemoteSessions for CallTransfers {
    fn send(
        &self,
        transfer: FileInTransit,
        bytes: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<CallResult, Refusal> {
        let Self { ref buffer, call } = *self;
        let ((receipt, received), transfer_id) = (mpsc::channel(), transfer.transfer_id);
        let interrupt = receipt.clone();
        let _subscription = cancel.subscribe(move || drop(interrupt.send(None)));
        let callers = buffer.callers.lock();
        let file = OutgoingFile { call, transfer: transfer.clone(), bytes, receipt };
        buffer.leaving.lock().insert(transfer_id, file);
        callers.get(&call).inspect(|caller| (caller.announce)(transfer));
        drop(callers);
        let result = received.recv_timeout(TRANSFER_TIMEOUT);
        buffer.leaving.lock().remove(&transfer_id);
        let message = "the transfer was cut short; look whether the file has arrived";
        result.ok().flatten().ok_or_else(|| Refusal::new(ErrorKind::Interrupted, message))
    }
}
