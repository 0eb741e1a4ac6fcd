//! Files in buckets and on HTTP servers. This crate has no network code: a program that wants
//! URLs installs a [`Client`], as `bitsift_remote::install` does. Every request goes through [`connect`].

mod download_file;
mod url;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use self::download_file::DownloadFile;
pub use self::url::{Service, Url, hide_secrets, is_url, without_secrets};
use crate::{Error, Input, Result};

/// An object in a bucket, as it was when it was listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// Such as `s3://bucket`.
    pub bucket: Arc<str>,
    /// Its path in that.
    pub key: String,
    /// In bytes.
    pub size: u64,
    /// What the service gives each version of it, without quotes.
    pub etag: Option<String>,
}

impl Object {
    /// Its URL.
    pub fn name(&self) -> String {
        format!("{}/{}", self.bucket, self.key)
    }
}

/// A file to download.
#[derive(Clone)]
pub enum RemoteFile<'a> {
    /// It must still be this version.
    Object(Object),
    /// Whatever an HTTP server answers.
    Web(Url<'a>),
}

/// Is told how many bytes have arrived, and how many are known to come in all. An error ends the work.
pub type OnProgress<'a> = &'a dyn Fn(u64, u64) -> Result<()>;

/// The connections of one job. Its calls block, and end when [`check_interrupt`](crate::check_interrupt) fails.
pub trait Client {
    /// The object at `url`, if there is one that may be read.
    fn object(&mut self, url: Url) -> Result<Option<Object>>;

    /// All objects in the bucket of `url` whose keys start with `prefix`.
    fn list(&mut self, url: Url, prefix: &str) -> Result<Vec<Object>>;

    /// The objects directly in `folder`, which ends with its slash, and none if it may not be listed.
    fn children(&mut self, url: Url, folder: &str) -> Result<Vec<Object>>;

    /// The first few objects for each of `prefixes`, and none for one that may not be listed.
    fn sample(&mut self, url: Url, prefixes: &[String]) -> Result<Vec<Object>>;

    /// Copies `files` into the folder `temporary`, and returns them in their order.
    fn download(
        &mut self,
        files: &[RemoteFile],
        temporary: &Path,
        on_progress: OnProgress,
    ) -> Result<Vec<Input>>;
}

/// Makes the [`Client`] for a job.
pub type Connect = fn() -> io::Result<Box<dyn Client>>;

static CONNECT: OnceLock<Connect> = OnceLock::new();

/// From now on this process reads URLs. Only its first call counts.
pub fn set_client(connect: Connect) {
    CONNECT.get_or_init(|| connect);
}

/// Starts a job, whose first file is at `url`.
pub fn connect(url: Url) -> Result<Box<dyn Client>> {
    let problem = "this program reads no URLs, since it has not called `bitsift_remote::install`";
    let connect = CONNECT.get().ok_or_else(|| failure(url, ErrorKind::Unsupported, problem))?;
    connect().map_err(|cause| failure(url, cause.kind(), cause.to_string()))
}

/// What answers at `url`. It is an error if that cannot be asked.
pub fn service_of(url: Url) -> Result<Service> {
    let problem = match url.service() {
        None => "the URLs that can be read begin with s3://, gs://, az://, http:// or https://",
        Some(service) if service == Service::Web || !url.has_secrets() => return Ok(service),
        Some(_) => {
            "a bucket's URL takes no keys and no query string; set the service's environment \
             variables, or give a signed https:// URL"
        }
    };
    Err(failure(url, ErrorKind::InvalidInput, problem))
}

/// Says that what is called `name`, which has no secrets, cannot be read.
pub fn failure(name: impl ToString, kind: ErrorKind, problem: impl Into<String>) -> Error {
    let (path, cause) = (PathBuf::from(name.to_string()), io::Error::new(kind, problem.into()));
    Error::System { action: "read", path, cause }
}

/// Refuses a URL where only a local path will do.
pub fn require_local(path: &Path) -> Result<()> {
    Url::parse(path).map_or(Ok(()), |url| Err(Error::NotLocal(url.to_string())))
}

/// Copies the one file at `url` into the folder `temporary`.
pub(crate) fn download(url: Url, temporary: &Path) -> Result<Input> {
    let (service, mut client) = (service_of(url)?, connect(url)?);
    let missing = || failure(url, ErrorKind::NotFound, "there is no such object that you may read");
    let file = match service {
        Service::Web => RemoteFile::Web(url),
        _ => RemoteFile::Object(client.object(url)?.ok_or_else(missing)?),
    };
    Ok(client.download(&[file], temporary, &|_, _| Ok(()))?.swap_remove(0))
}
