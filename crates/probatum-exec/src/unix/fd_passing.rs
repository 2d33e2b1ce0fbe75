//! Passes open files from process to process.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// A command's three streams, and its job's control pipe.
const MOST_FILES: usize = 4;
#[cfg(target_os = "linux")]
const UNINHERITED: RecvFlags = RecvFlags::CMSG_CLOEXEC;
/// Outside Linux only helpers receive files, and none starts a program meanwhile.
#[cfg(not(target_os = "linux"))]
const UNINHERITED: RecvFlags = RecvFlags::empty();

pub(crate) fn send_files(socket: impl AsFd, files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() && !attached.push(SendAncillaryMessage::ScmRights(files)) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let byte = [IoSlice::new(&[0])];
    retry_on_intr(|| sendmsg(&socket, &byte, &mut attached, SendFlags::empty()))?;
    Ok(())
}

pub(crate) fn receive_files(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let receive = || recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, UNINHERITED);
    if retry_on_intr(receive)?.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut files = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            files.extend(received);
        }
    }
    if UNINHERITED.is_empty() {
        files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
    }
    Ok(files)
}

pub(crate) fn receive_exactly<const N: usize>(socket: &UnixStream) -> io::Result<[OwnedFd; N]> {
    receive_files(socket)?
        .try_into()
        .map_err(|_| io::Error::other("the job's files did not arrive"))
}
