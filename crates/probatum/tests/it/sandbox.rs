//! The sandbox's doors, as a user meets them. `probatum-exec` tests what each backend enforces.

mod database;
mod denied;
mod grants;
mod home;
mod loopback;
mod packages;

use std::fs;

use probatum_core::{ContentStore, Digest};
use probatum_store::Store;
use rusqlite::Connection;
use walkdir::WalkDir;

use crate::world::*;

/// Every file in the state directory, and every body in its database, unpacked.
fn all_state(world: &World) -> String {
    let files = WalkDir::new(world.path("../state")).into_iter().flatten();
    let files = files.filter(|entry| entry.file_type().is_file());
    let mut bytes: Vec<u8> = files.flat_map(|file| fs::read(file.path()).unwrap()).collect();

    let store = Store::open(&world.path("../state")).unwrap();
    let database = Connection::open(world.path("../state/ledger.db")).unwrap();
    let mut hashes = database.prepare("SELECT hash FROM content").unwrap();
    for hash in hashes.query_map([], |row| row.get(0)).unwrap() {
        bytes.extend(store.get(Digest(hash.unwrap())).unwrap());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
