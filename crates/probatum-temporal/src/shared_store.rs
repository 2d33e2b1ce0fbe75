//! The object store that the submitter and the workers share: content by hash, and a few small entries by name. Every
//! call blocks.

use std::collections::HashMap;
use std::error::Error;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use probatum_core::{Cancel, Digest, Hasher};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use url::Url;

use crate::error::root_cause;
use crate::{ClusterError, Result};

/// The name and the content of the entry that gives the version of the store's layout.
const LAYOUT_MARKER: (&str, &str) = ("probatum-store", "1");
const RETRIES: usize = 6;
/// The answer to an upload must also come within this, so parts are as small as S3 allows, and sent one by one.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const PART_BYTES: usize = 5 << 20;
const CHUNK_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct StoreUrl(Url);

impl FromStr for StoreUrl {
    type Err = ClusterError;

    fn from_str(text: &str) -> Result<Self> {
        let is_usable = |url: &Url| {
            let is_plain = url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
                && url.fragment().is_none();
            let is_directory = url.scheme() == "file" && url.to_file_path().is_ok();
            is_plain && (is_directory || url.scheme() == "s3" && url.has_host())
        };
        // The text is not repeated, since it may hold a key.
        let refusal = "--store takes file:///DIRECTORY or s3://BUCKET/PREFIX, with no key in it";
        let url = Url::parse(text).ok().filter(is_usable);
        url.map(Self).ok_or_else(|| ClusterError::Refused(refusal.to_owned()))
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl StoreUrl {
    /// Where it is on this machine, if it is. Links are resolved, and it need not exist yet.
    pub fn directory(&self) -> Option<PathBuf> {
        let path = self.0.to_file_path().ok().filter(|_| self.0.scheme() == "file")?;
        let beside = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        Some(path.canonicalize().ok().or_else(beside).unwrap_or(path))
    }

    fn open(&self, env: &HashMap<String, String>) -> Result<Arc<dyn ObjectStore>, Box<dyn Error>> {
        if let Some(directory) = self.directory() {
            // The parents are not created: a missing one is most likely a share that is not mounted.
            fs::create_dir(&directory)
                .or_else(|error| directory.is_dir().then_some(()).ok_or(error))?;
            return Ok(Arc::new(LocalFileSystem::new_with_prefix(directory)?.with_fsync(true)));
        }
        let retries = RetryConfig {
            max_retries: RETRIES,
            retry_timeout: Duration::from_secs(30),
            ..RetryConfig::default()
        };
        // A large object may take any time, as long as it keeps coming.
        let client = ClientOptions::new().with_timeout_disabled().with_read_timeout(READ_TIMEOUT);
        let settings = env.iter().filter(|(name, _)| name.starts_with("AWS_"));
        let bucket = settings
            .filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)))
            .fold(AmazonS3Builder::new().with_client_options(client), |bucket, (key, value)| {
                bucket.with_config(key, value)
            })
            .with_bucket_name(self.0.host_str().unwrap_or_default())
            .with_retry(retries);
        Ok(Arc::new(PrefixStore::new(bucket.build()?, Path::from_url_path(self.0.path())?)))
    }

    fn failure(&self, error: &(dyn Error + 'static)) -> ClusterError {
        ClusterError::Store { url: self.to_string(), cause: root_cause(error) }
    }
}

#[derive(Clone)]
pub(crate) struct SharedStore {
    url: StoreUrl,
    objects: Arc<dyn ObjectStore>,
    runtime: Handle,
}

fn object(digest: Digest) -> Path {
    format!("objects/{digest}").into()
}

impl SharedStore {
    pub(crate) fn open(
        url: &StoreUrl,
        env: &HashMap<String, String>,
        runtime: Handle,
    ) -> Result<Self> {
        let objects = url.open(env).map_err(|error| url.failure(&*error))?;
        let (shared, (mark, layout)) = (Self { url: url.clone(), objects, runtime }, LAYOUT_MARKER);
        let refuse = |cause: &str| Err(url.failure(&io::Error::other(cause)));
        shared.put_if_absent(mark, layout)?;
        if shared.read(mark)?.is_none_or(|found| found.trim() != layout) {
            return refuse("another version of Probatum has laid it out");
        }
        if shared.put_if_absent(mark, layout)? {
            return refuse("it ignores If-None-Match, so an attempt could be counted twice");
        }
        Ok(shared)
    }

    fn wait<T, E: Error + 'static>(&self, call: impl Future<Output = Result<T, E>>) -> Result<T> {
        self.runtime.block_on(call).map_err(|error| self.url.failure(&error))
    }

    pub(crate) fn url_of(&self, digest: Digest) -> String {
        format!("{}/{}", self.url, object(digest))
    }

    /// Writes an entry unless there is one, and says whether it did.
    pub(crate) fn put_if_absent(&self, name: &str, text: &str) -> Result<bool> {
        self.wait(async {
            let (name, text) = (name.into(), text.to_owned().into());
            match self.objects.put_opts(&name, text, PutMode::Create.into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                written => written.map(|_| true),
            }
        })
    }

    pub(crate) fn read(&self, name: &str) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        let is_there = self.download(&name.into(), |chunk| Write::write_all(&mut bytes, chunk))?;
        Ok(is_there.then(|| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub(crate) fn remove(&self, name: &str) -> Result {
        self.wait(async {
            match self.objects.delete(&name.into()).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                removed => removed,
            }
        })
    }

    /// The last parts of the names under `folder`.
    pub(crate) fn list(&self, folder: &str) -> Result<Vec<String>> {
        let name = |entry: object_store::ObjectMeta| {
            entry.location.filename().unwrap_or_default().to_owned()
        };
        self.wait(self.objects.list(Some(&folder.into())).map_ok(name).try_collect())
    }

    /// Stores `content` under its hash. Overwriting repairs an object that was altered.
    pub(crate) fn put(&self, mut content: impl Read + Seek) -> Result<Digest> {
        let digest = digest_of(&mut content)?;
        let mut upload =
            BufWriter::with_capacity(Arc::clone(&self.objects), object(digest), PART_BYTES)
                .with_max_concurrency(1);
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            match content.read(&mut chunk)? {
                0 => return self.wait(upload.shutdown()).map(|()| digest),
                count => self.wait(upload.write_all(&chunk[..count]))?,
            }
        }
    }

    pub(crate) fn put_json(&self, value: &impl Serialize) -> Result<Digest> {
        self.put(io::Cursor::new(serde_json::to_vec(value)?))
    }

    pub(crate) fn get_json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        let mut bytes = Vec::new();
        self.get(digest, &mut bytes, &Cancel::default())?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    /// Downloads an object into an unnamed file in `scratch`.
    pub(crate) fn get_file(
        &self,
        digest: Digest,
        scratch: &std::path::Path,
        cancel: &Cancel,
    ) -> Result<File> {
        let mut file = tempfile::tempfile_in(scratch)?;
        self.get(digest, &mut file, cancel)?;
        file.rewind()?;
        Ok(file)
    }

    fn get(&self, digest: Digest, out: &mut impl Write, cancel: &Cancel) -> Result {
        let mut hasher = Hasher::default();
        let take = |chunk: &[u8]| match cancel.raised() {
            Some(_) => Err(io::ErrorKind::Interrupted.into()),
            None => hasher.write_all(chunk).and(out.write_all(chunk)),
        };
        if !self.download(&object(digest), take)? {
            return Err(ClusterError::Missing(digest));
        }
        if hasher.finish() == digest { Ok(()) } else { Err(ClusterError::Altered(digest)) }
    }

    /// Says whether there is such an entry.
    fn download(&self, name: &Path, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> Result<bool> {
        let mut chunks = match self.runtime.block_on(self.objects.get(name)) {
            Err(object_store::Error::NotFound { .. }) => return Ok(false),
            found => found.map_err(|error| self.url.failure(&error))?.into_stream(),
        };
        while let Some(chunk) = self.wait(chunks.try_next())? {
            take(&chunk)?;
        }
        Ok(true)
    }
}

/// Leaves `content` at its start.
pub(crate) fn digest_of(content: &mut (impl Read + Seek)) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    content.rewind()?;
    io::copy(content, &mut hasher)?;
    content.rewind().map(|()| hasher.finish())
}
