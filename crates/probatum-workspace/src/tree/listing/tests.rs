use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use probatum_core::Body;

use super::*;

#[derive(Default)]
struct Memory {
    bodies: Mutex<HashMap<Digest, Vec<u8>>>,
    bytes_read: AtomicUsize,
}

impl Memory {
    fn bytes(&self) -> usize {
        self.bodies.lock().values().map(Vec::len).sum()
    }
}

impl ContentStore for Memory {
    fn put(&self, bytes: &[u8]) -> io::Result<Body> {
        let body = Body::of(bytes);
        self.bodies.lock().insert(body.sha256, bytes.to_vec());
        Ok(body)
    }

    fn get(&self, digest: Digest) -> io::Result<Vec<u8>> {
        let bytes = self.bodies.lock().get(&digest).cloned().ok_or(io::ErrorKind::NotFound)?;
        self.bytes_read.fetch_add(bytes.len(), Relaxed);
        Ok(bytes)
    }
}

type Directory = BTreeMap<StoredPath, Entry>;

fn name(number: usize) -> StoredPath {
    StoredPath(format!("file-{number}").into())
}

fn file(text: &str) -> Entry {
    Entry { kind: Kind::File, sha256: Digest::of(text), bytes: text.len() as u64, mode: 0o644 }
}

fn directory(files: usize) -> Directory {
    (0..files).map(|number| (name(number), file(&number.to_string()))).collect()
}

fn stored(directory: &Directory, content: &Memory) -> Digest {
    let entries = Vec::from_iter(directory.iter().map(|(name, entry)| (name, *entry)));
    store(&entries, content).unwrap().listing
}

/// As format 3 stored a directory of any size.
fn stored_as_one_array(directory: &Directory, content: &Memory) -> Digest {
    content.put(&serde_json::to_vec(&Vec::from_iter(directory)).unwrap()).unwrap().sha256
}

#[test]
fn a_listing_loads_in_either_form_and_only_a_wide_one_is_paged() {
    for files in [0, 1, 64, 65, 3000] {
        let (content, directory) = (Memory::default(), directory(files));
        let [paged, array] = [stored, stored_as_one_array].map(|store| store(&directory, &content));
        assert_eq!(paged == array, files <= 64);
        assert!([paged, array].iter().all(|&root| load(root, &content).unwrap() == directory));
        assert_eq!(differences([Some(paged), Some(array)], &content).unwrap(), BTreeMap::new());
    }
}

#[test]
fn one_change_stores_and_reads_a_small_part_of_a_wide_listing() {
    let (content, before) = (Memory::default(), directory(3000));
    let root = stored(&before, &content);
    let whole = content.bytes();
    for (number, entry) in [(7, Some(file("new"))), (1500, None), (3000, Some(file("new")))] {
        let (mut after, bytes) = (before.clone(), content.bytes());
        after.remove(&name(number));
        after.extend(entry.map(|entry| (name(number), entry)));
        let roots = [Some(root), Some(stored(&after, &content))];
        assert!(content.bytes() - bytes < whole / 20, "{number}");

        let expected = [(name(number), [before.get(&name(number)).copied(), entry])];
        assert_eq!(differences(roots, &content).unwrap(), expected.into());
        assert!(content.bytes_read.swap(0, Relaxed) < whole / 10, "{number}");
    }
}

#[test]
fn listings_of_any_two_depths_differ_where_their_pairs_do() {
    let content = Memory::default();
    let sizes = [None, Some(10), Some(200), Some(1000), Some(1100)];
    let roots = sizes.map(|files| files.map(|files| (files, stored(&directory(files), &content))));
    for sides in roots.iter().flat_map(|&old| roots.map(|new| [old, new])) {
        let [old, new] = sides.map(|side| side.map_or(0, |(files, _)| files));
        let listings = sides.map(|side| side.map(|(_, root)| root));
        let mut pairs = pair(listings, &content).unwrap();
        assert_eq!(pairs.len(), old.max(new));
        pairs.retain(|_, [old, new]| old != new);
        assert_eq!(pairs.len(), old.abs_diff(new));
        assert_eq!(differences(listings, &content).unwrap(), pairs);
    }
}

#[test]
fn names_that_all_end_a_page_or_none_of_which_does_give_small_pages() {
    for ends_a_page in [true, false] {
        let (content, mut directory) = (Memory::default(), directory(4000));
        directory.retain(|name, _| {
            (Digest::of(name.0.as_os_str().as_encoded_bytes()).0[0] < 16) == ends_a_page
        });
        assert!(load(stored(&directory, &content), &content).unwrap() == directory);
        assert!(content.bodies.lock().values().all(|page| page.len() < 20_000));
    }
}
