//! Takes from the user's npm cache what a project is likely to need. All of it can be a hundred thousand files.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use crate::host::without_url_logins;
use crate::packages::seed::CacheSeeder;

const INDEX: &str = "_cacache/index-v5";
const CONTENT: &str = "_cacache/content-v2";
/// This many of the newest entries are taken whether or not the project names them.
const MOST_RECENT: usize = 1000;
const LARGEST_LIST: u64 = 64 << 20;

pub(super) fn seed(seed: &CacheSeeder, lists: &[PathBuf]) -> io::Result<()> {
    let mut needs = NeededPackages::default();
    lists.iter().filter_map(|list| read_json(list)).for_each(|list| needs.gather(&list));

    let read = |file: PathBuf| (CachedResponse::all_in(&seed.users(&file)), file);
    let mut files: Vec<_> = seed.files(INDEX.as_ref()).map(read).collect();
    files.retain(|(entries, _)| !entries.is_empty());
    files.sort_by_key(|(entries, _)| Reverse(entries.last().map(|entry| entry.time)));
    let is_needed = |entry: &CachedResponse| needs.names.contains(entry.package());
    let older = files.split_off(MOST_RECENT.min(files.len()));
    files.extend(older.into_iter().filter(|(entries, _)| entries.iter().any(is_needed)));

    let listed = files.iter().flat_map(|(entries, _)| entries).map(|entry| &entry.integrity);
    let contents = HashSet::<_>::from_iter(listed.chain(&needs.integrities));
    // Each half makes a thousand directories, and the first command waits for both.
    thread::scope(|scope| {
        let linking =
            scope.spawn(|| contents.iter().try_for_each(|integrity| link_content(seed, integrity)));
        files.iter().try_for_each(|(_, file)| seed.copy(file))?;
        linking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_reader(BufReader::new(File::open(path).ok()?.take(LARGEST_LIST))).ok()
}

#[derive(Default)]
struct NeededPackages {
    /// Package names without their scopes, mixed with JSON keys that name no package.
    names: HashSet<String>,
    integrities: HashSet<String>,
}

impl NeededPackages {
    /// Manifests and every version of the lock file have packages as keys.
    fn gather(&mut self, list: &Value) {
        for (key, value) in list.as_object().into_iter().flatten() {
            match (key.as_str(), value.as_str()) {
                ("integrity", Some(integrity)) => self.integrities.insert(integrity.to_owned()),
                ("name", Some(name)) | (name, _) => self.names.insert(last_part(name).to_owned()),
            };
            self.gather(value);
        }
    }
}

/// A cached response.
#[derive(Deserialize)]
struct CachedResponse {
    /// Ends in the address of a package's list of versions, or of its archive.
    key: String,
    integrity: String,
    time: u64,
}

impl CachedResponse {
    /// Each line of an index file is a checksum, a tab and an entry. A file with a login in it counts as empty.
    fn all_in(file: &Path) -> Vec<Self> {
        let text = fs::read_to_string(file).ok().filter(|text| without_url_logins(text) == *text);
        let lines = text.iter().flat_map(|text| text.lines());
        lines.filter_map(|line| serde_json::from_str(line.split_once('\t')?.1).ok()).collect()
    }

    fn package(&self) -> &str {
        let address = self.key.split_once("/-/").map_or(&*self.key, |(package, _)| package);
        let name = last_part(address);
        name.split_once("%2f").or(name.split_once("%2F")).map_or(name, |(_, bare)| bare)
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn link_content(seed: &CacheSeeder, integrity: &str) -> io::Result<()> {
    integrity.split_whitespace().filter_map(content_path).try_for_each(|path| seed.link(&path))
}

fn content_path(hash: &str) -> Option<PathBuf> {
    let (algorithm, digest) = hash.split_once('-')?;
    let algorithm =
        ["sha1", "sha256", "sha384", "sha512"].into_iter().find(|it| *it == algorithm)?;
    let digest = hex::encode(BASE64_STANDARD.decode(digest).ok().filter(|bytes| bytes.len() > 2)?);
    Some([CONTENT, algorithm, &digest[..2], &digest[2..4], &digest[4..]].iter().collect())
}
