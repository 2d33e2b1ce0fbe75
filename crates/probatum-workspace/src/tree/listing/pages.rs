//! Stores a listing as a tree of pages, so that one changed entry rewrites one page on each level.
//!
//! A page is a JSON array of entries, or an index: `{"pages": [HASH, ...]}`. The hashes are in hex, which is how `gc`
//! finds them. Where a page ends depends on the hashes of the names alone, so a new entry moves no other page's ends.

use std::collections::HashSet;
use std::io;

use probatum_core::{ContentStore, Digest};
use serde::{Deserialize, Serialize};

use super::{Entry, StoredPath};

/// A directory with no more entries than this is one array.
const MOST_UNPAGED: usize = 64;
/// The most pages that the root index names.
const MOST_IN_ROOT: usize = 32;
/// On each level, one item in `2^BITS_A_LEVEL` ends a page, on average.
const BITS_A_LEVEL: u32 = 4;
/// Bounds a page in which no name's hash marks an end.
const LONGEST_PAGE: usize = 128;

#[derive(Serialize, Deserialize)]
struct PageIndex {
    pages: Vec<Digest>,
}

/// Returns the hash of the root page.
pub(super) fn store(
    entries: &[(&StoredPath, Entry)],
    content: &dyn ContentStore,
) -> io::Result<Digest> {
    if entries.len() <= MOST_UNPAGED {
        return put(&entries, content);
    }
    let ranks = Vec::from_iter(entries.iter().map(|(name, _)| rank(name)));
    let (mut pages, mut ranks) = store_level(entries, &ranks, |page| put(&page, content))?;
    while pages.len() > MOST_IN_ROOT {
        (pages, ranks) =
            store_level(&pages, &ranks, |page| put(&PageIndex { pages: page.to_vec() }, content))?;
    }
    put(&PageIndex { pages }, content)
}

/// On how many levels a page ends with this name.
fn rank(name: &StoredPath) -> u32 {
    let [a, b, c, d, ..] = Digest::of(name.0.as_os_str().as_encoded_bytes()).0;
    u32::from_be_bytes([a, b, c, d]).leading_zeros() / BITS_A_LEVEL
}

/// Ends a page after each item that has a rank above 0. Returns the pages, and their ranks on the next level.
fn store_level<T>(
    items: &[T],
    ranks: &[u32],
    store_page: impl Fn(&[T]) -> io::Result<Digest>,
) -> io::Result<(Vec<Digest>, Vec<u32>)> {
    let (mut pages, mut next_ranks, mut start) = (Vec::new(), Vec::new(), 0);
    for (end, &rank) in (1..).zip(ranks) {
        if rank > 0 || end - start == LONGEST_PAGE || end == items.len() {
            pages.push(store_page(&items[start..end])?);
            next_ranks.push(rank.saturating_sub(1));
            start = end;
        }
    }
    Ok((pages, next_ranks))
}

fn put(page: &impl Serialize, content: &dyn ContentStore) -> io::Result<Digest> {
    Ok(content.put(&serde_json::to_vec(page)?)?.sha256)
}

pub(super) fn load(
    root: Digest,
    content: &dyn ContentStore,
) -> io::Result<Vec<(StoredPath, Entry)>> {
    let [entries, _] = load_unshared([Some(root), None], content)?;
    Ok(entries)
}

/// The entries of two listings. A page that both have at the same depth is left out, and is not read.
pub(super) fn load_unshared(
    roots: [Option<Digest>; 2],
    content: &dyn ContentStore,
) -> io::Result<[Vec<(StoredPath, Entry)>; 2]> {
    let mut levels = roots.map(Vec::from_iter);
    let mut entries = [Vec::new(), Vec::new()];
    while levels.iter().any(|level| !level.is_empty()) {
        let mut below = [Vec::new(), Vec::new()];
        for side in 0..2 {
            let others = HashSet::<&Digest>::from_iter(&levels[1 - side]);
            for &page in levels[side].iter().filter(|page| !others.contains(page)) {
                let bytes = content.get(page)?;
                if bytes.starts_with(b"[") {
                    entries[side].append(&mut serde_json::from_slice(&bytes)?);
                } else {
                    below[side].extend(serde_json::from_slice::<PageIndex>(&bytes)?.pages);
                }
            }
        }
        levels = below;
    }
    Ok(entries)
}
