//! Stored content that has been damaged, while the project still has the sound files.

use std::io;

use probatum_core::{ContentStore, Digest};
use probatum_store::Store;

use super::*;
use crate::users::everywhere;

everywhere!(a_files_damaged_content_is_replaced, a_damaged_listing_is_replaced);

const LETTER: &str = "Dear reader, this is the only copy.\n";

/// Returns the hashes of the content that a first run has stored.
fn store_the_project(world: &World) -> Vec<Digest> {
    world.write("letters/first", LETTER);
    world.write("letters/second", "Another.\n");
    finished_run(world, "touch other");
    let database = database(world);
    let mut select = database.prepare("SELECT hash FROM content").unwrap();
    select.query_map([], |row| row.get(0).map(Digest)).unwrap().map(Result::unwrap).collect()
}

fn stored(world: &World, digest: Digest) -> io::Result<Vec<u8>> {
    Store::open(&world.path("../state")).unwrap().get(digest)
}

fn flip_a_bit(world: &World, digest: Digest) {
    let database = database(world);
    let select = "SELECT compressed FROM content WHERE hash = ?";
    let mut blob: Vec<u8> = database.query_row(select, [digest.0], |row| row.get(0)).unwrap();
    let middle = blob.len() / 2;
    blob[middle] ^= 1;
    database.execute("UPDATE content SET compressed = ? WHERE hash = ?", (blob, digest.0)).unwrap();
    assert_has(stored(world, digest).unwrap_err(), "is damaged");
}

#[track_caller]
fn assert_undo_brings_back_the_letters(world: &World) {
    let run = finished_run(world, "rm -r letters");
    assert!(!world.has("letters"));
    succeed(world, &["undo", &run]);
    assert_eq!([world.read("letters/first"), world.read("letters/second")], [LETTER, "Another.\n"]);
}

fn a_files_damaged_content_is_replaced(world: World) {
    assert!(store_the_project(&world).contains(&Digest::of(LETTER)));
    flip_a_bit(&world, Digest::of(LETTER));
    assert_undo_brings_back_the_letters(&world);
}

fn a_damaged_listing_is_replaced(world: World) {
    let mut listings = store_the_project(&world);
    listings.retain(|&digest| stored(&world, digest).unwrap().starts_with(br#"[["first","#));
    assert_eq!(listings.len(), 1);
    flip_a_bit(&world, listings[0]);
    assert_undo_brings_back_the_letters(&world);
}

#[test]
fn content_whose_value_has_changed_type_is_replaced() {
    let world = World::new();
    store_the_project(&world);
    // One bit of a row's header tells a blob from text. Only a table that is not strict lets a statement change it.
    let as_text = "PRAGMA writable_schema = ON;
        UPDATE sqlite_schema SET sql = replace(sql, 'STRICT', '') WHERE name = 'content';
        PRAGMA writable_schema = RESET;
        UPDATE content SET compressed = CAST(compressed AS TEXT)";
    database(&world).execute_batch(as_text).unwrap();
    assert_has(stored(&world, Digest::of(LETTER)).unwrap_err(), "is damaged");
    assert_undo_brings_back_the_letters(&world);
}
