//! Reads, writes and lists a bucket's objects. Each call waits for its answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use super::transport::Transport;
use crate::model::{BucketPath, Code, Error, Result};

const RETRIES: usize = 3;
/// Longer than the wait for an answer, so that a request that got none is sent once more.
const RETRY_TIME: Duration = Duration::from_secs(15);
/// An empty object that a store must refuse to create a second time.
const PROBE: &str = "conditional-write-test";

/// Its own, since the callers' threads may belong to another runtime or to none.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("s3").enable_time().build());
/// By bucket. The environment is read once, so they last as long as the process.
static CLIENTS: Mutex<BTreeMap<String, Arc<AmazonS3>>> = Mutex::new(BTreeMap::new());
static PROBED: Mutex<BTreeSet<BucketPath>> = Mutex::new(BTreeSet::new());

fn client(bucket: &str) -> Result<Arc<AmazonS3>> {
    let mut clients = CLIENTS.lock();
    if let Some(client) = clients.get(bucket) {
        return Ok(client.clone());
    }
    let built = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_http_connector(Transport::new()?)
        .with_retry(RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIME, ..RetryConfig::default() })
        .with_disable_bulk_delete(true)
        .build();
    let client = Arc::new(built.map_err(|cause| fault!(StorageFailed, "the AWS_* variables are not valid: {cause}"))?);
    clients.insert(bucket.to_owned(), client.clone());
    Ok(client)
}

impl BucketPath {
    fn call<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(Arc<AmazonS3>, Path) -> F,
    ) -> Result<T> {
        let failed = |cause: &dyn std::fmt::Display| fault!(StorageFailed, "{self}: {cause}");
        let request = request(client(&self.bucket)?, Path::parse(&self.key).map_err(|cause| failed(&cause))?);
        let (sender, answer) = mpsc::channel();
        RUNTIME.as_ref().map_err(|cause| failed(cause))?.spawn(async move { sender.send(request.await).is_ok() });
        answer.recv().map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))
    }

    /// `None` if there is no such object.
    pub(crate) fn get(&self) -> Result<Option<Bytes>> {
        self.call(async |client, path| match client.get(&path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found?.bytes().await.map(Some),
        })
    }

    /// An object that should be there. Only its absence is `Damaged`.
    pub(crate) fn read(&self) -> Result<Bytes> {
        self.get()?.ok_or_else(|| Error::new(Code::Damaged, format!("{self} is missing")))
    }

    pub(crate) fn put(&self, contents: Vec<u8>) -> Result<()> {
        self.call(async |client, path| client.put(&path, contents.into()).await.map(drop))
    }

    /// False if the name was taken. After an error, the object may still appear at any time.
    pub(crate) fn create(&self, contents: Vec<u8>) -> Result<bool> {
        self.call(async |client, path| match client.put_opts(&path, contents.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            created => created.map(|_| true),
        })
    }

    pub(crate) fn delete(&self) -> Result<()> {
        self.call(async |client, path| match client.delete(&path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => deleted,
        })
    }

    /// The size of each object directly under this path, by its name. That takes one request for each thousand.
    pub(crate) fn sizes(&self) -> Result<BTreeMap<String, u64>> {
        let listing = self.call(async |client, path| client.list_with_delimiter(Some(&path)).await)?;
        let sizes = listing.objects.iter().filter_map(|one| Some((one.location.filename()?.to_owned(), one.size)));
        Ok(sizes.collect())
    }

    /// Some stores take a conditional write for a plain one. Two leaders could then both commit.
    pub(crate) fn check_conditional_writes(&self) -> Result<()> {
        if PROBED.lock().contains(self) {
            return Ok(());
        }
        let probe = self.join(PROBE);
        if probe.create(Vec::new())? && probe.create(Vec::new())? {
            bail!(
                StorageFailed,
                "the store at {self} ignores conditional writes (If-None-Match), so it could lose a commit; \
                 upgrade it, or give online_full_load.staging another store"
            );
        }
        PROBED.lock().insert(self.clone());
        Ok(())
    }
}
