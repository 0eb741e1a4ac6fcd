//! Runs the requests of one job, several at a time, on the thread that calls it.

use std::cell::Cell;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use bitsift_io::remote::{Client, DownloadFile, Object, OnProgress, RemoteFile, Url};
use bitsift_io::{Input, Result, check_interrupt};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Runtime;

use crate::bucket::Bucket;
use crate::retry::Retry;
use crate::web;

const REQUESTS_AT_ONCE: usize = 16;
/// Browsers ask no more of one server.
const WEB_REQUESTS_AT_ONCE: usize = 6;
/// A larger object comes in parts, since one connection to a bucket is slower than most networks.
const PART_BYTES: u64 = 16 << 20;
/// How often a wait looks for Ctrl-C, and tells of its progress.
const TICK: Duration = Duration::from_millis(50);

/// Nothing outlives a job, so a forked process finds no runtime or connection of its parent's.
pub struct Job {
    buckets: HashMap<String, Rc<Bucket>>,
    retry: Retry,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
}

/// The bytes of all downloads.
#[derive(Default)]
pub struct Progress {
    done: Cell<u64>,
    total: Cell<u64>,
}

impl Progress {
    pub fn expect(&self, bytes: u64) {
        self.total.update(|total| total.saturating_add(bytes));
    }

    pub fn add(&self, bytes: u64) {
        self.done.update(|done| done + bytes);
    }

    pub fn take_back(&self, bytes: u64) {
        self.done.update(|done| done - bytes);
    }
}

impl Job {
    pub fn start() -> io::Result<Job> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let retry = Retry::from_environment()?;
        Ok(Job { buckets: HashMap::new(), retry, runtime: Some(runtime) })
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.wait_telling(work, || Ok(()))
    }

    fn wait_telling<T>(
        &self,
        work: impl Future<Output = Result<T>>,
        tell: impl Fn() -> Result<()>,
    ) -> Result<T> {
        self.runtime.as_ref().expect("a job has its runtime").block_on(async {
            let mut work = pin!(work);
            loop {
                check_interrupt().and_then(|()| tell())?;
                if let Ok(result) = tokio::time::timeout(TICK, &mut work).await {
                    return result;
                }
            }
        })
    }

    fn bucket(&mut self, url: Url) -> Result<Rc<Bucket>> {
        if let Some(bucket) = self.buckets.get(&url.root()) {
            return Ok(bucket.clone());
        }
        let open = async { Bucket::open(url, &self.retry).await.map_err(|fault| fault.at(url)) };
        let bucket = Rc::new(self.wait(open)?);
        self.buckets.insert(url.root(), bucket.clone());
        Ok(bucket)
    }

    /// Fills `copies` with each object, from the offset that stands beside it.
    async fn download_objects(
        &self,
        objects: &[(Rc<Bucket>, &Object, u64)],
        copies: &DownloadFile,
        progress: &Progress,
    ) -> Result<()> {
        let parts = objects.iter().flat_map(|(bucket, object, offset)| {
            (0..object.size).step_by(PART_BYTES as usize).map(move |start| async move {
                let bytes = start..object.size.min(start.saturating_add(PART_BYTES));
                let write = |piece: &[u8], at| {
                    progress.add(piece.len() as u64);
                    copies.write_at(piece, offset + at)
                };
                let read = bucket.read(object, bytes, &self.retry, write).await;
                read.map_err(|fault| fault.at(object.name()))
            })
        });
        stream::iter(parts).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
    }

    /// Their sizes may be unknown, so each has a file of its own until it is whole.
    async fn download_web(
        &self,
        urls: &[Url<'_>],
        temporary: &Path,
        copies: &DownloadFile,
        progress: &Progress,
    ) -> Result<Vec<Input>> {
        let Some(first) = urls.first() else { return Ok(Vec::new()) };
        let client = &web::client(&self.retry).map_err(|fault| fault.at(first))?;
        let downloads = urls.iter().map(|&url| async move {
            let input = web::download(client, url, temporary, &self.retry, progress).await;
            let input = input.map_err(|fault| fault.at(url))?;
            if urls.len() > WEB_REQUESTS_AT_ONCE { copies.copy(&input) } else { Ok(input) }
        });
        stream::iter(downloads).buffered(WEB_REQUESTS_AT_ONCE).try_collect().await
    }
}

impl Client for Job {
    fn object(&mut self, url: Url) -> Result<Option<Object>> {
        let bucket = self.bucket(url)?;
        self.wait(async { bucket.object(url.key(), &self.retry).await.map_err(|it| it.at(url)) })
    }

    fn list(&mut self, url: Url, prefix: &str) -> Result<Vec<Object>> {
        let bucket = self.bucket(url)?;
        self.wait(async { bucket.list(prefix, &self.retry).await.map_err(|it| it.at(url)) })
    }

    fn children(&mut self, url: Url, folder: &str) -> Result<Vec<Object>> {
        let bucket = self.bucket(url)?;
        self.wait(async { bucket.children(folder, &self.retry).await.map_err(|it| it.at(url)) })
    }

    fn sample(&mut self, url: Url, prefixes: &[String]) -> Result<Vec<Object>> {
        let bucket = self.bucket(url)?;
        let pages = prefixes.iter().map(|prefix| bucket.sample(prefix, &self.retry));
        let pages = stream::iter(pages).buffer_unordered(REQUESTS_AT_ONCE);
        self.wait(pages.map_err(|fault| fault.at(url)).try_concat())
    }

    fn download(
        &mut self,
        files: &[RemoteFile],
        temporary: &Path,
        on_progress: OnProgress,
    ) -> Result<Vec<Input>> {
        let (copies, progress) = (DownloadFile::create(temporary)?, Progress::default());
        let (mut objects, mut urls) = (Vec::new(), Vec::new());
        for file in files {
            match file {
                RemoteFile::Web(url) => urls.push(*url),
                RemoteFile::Object(object) => {
                    let root = Url::parse(Path::new(&*object.bucket)).expect("a bucket has a URL");
                    objects.push((self.bucket(root)?, object, copies.reserve(object.size)?));
                    progress.expect(object.size);
                }
            }
        }
        let all = async {
            self.download_objects(&objects, &copies, &progress).await?;
            self.download_web(&urls, temporary, &copies, &progress).await
        };
        let tell = || on_progress(progress.done.get(), progress.total.get());
        let mut from_web = self.wait_telling(all, tell)?.into_iter();
        let mut from_buckets = objects.iter().map(|&(_, object, offset)| {
            copies.input(object.name().as_ref(), offset..offset + object.size)
        });
        let in_order = files.iter().filter_map(|file| match file {
            RemoteFile::Web(_) => from_web.next(),
            RemoteFile::Object(_) => from_buckets.next(),
        });
        Ok(in_order.collect())
    }
}

impl Drop for Job {
    /// Otherwise Ctrl-C would wait for a lookup of a host's name, which cannot be stopped.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
