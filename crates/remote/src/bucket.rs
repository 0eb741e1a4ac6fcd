//! Lists and reads the objects of one bucket.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use bitsift_io::remote::{Object, Service, Url};
use futures_util::TryStreamExt;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};
use reqwest::StatusCode;

use crate::fault::Fault;
use crate::retry::Retry;
use crate::services::{self, Store};

/// A listing is held in memory.
const MOST_OBJECTS: usize = 1_000_000;
/// A server may send empty pages, but not for ever.
const MOST_PAGES: usize = 100_000;
const SAMPLE_OBJECTS: usize = 100;

pub struct Bucket {
    root: Arc<str>,
    is_s3: bool,
    store: Store,
}

impl Bucket {
    pub async fn open(url: Url<'_>, retry: &Retry) -> Result<Bucket, Fault> {
        let (root, is_s3) = (url.root().into(), url.service() == Some(Service::S3));
        Ok(Bucket { root, is_s3, store: services::open(url, retry.timeout).await? })
    }

    /// S3 tells one who may not list a bucket nothing of what it lacks, so a refusal is `None` too.
    pub async fn object(&self, key: &str, retry: &Retry) -> Result<Option<Object>, Fault> {
        let path = path_of(key)?;
        match retry.ask(async || Ok(self.store.reader.head(&path).await?)).await {
            Ok(found) => Ok(Some(self.object_of(found))),
            Err(fault) if is_refusal(&fault) => Ok(None),
            Err(fault) => Err(self.explained(fault)),
        }
    }

    pub async fn list(&self, prefix: &str, retry: &Retry) -> Result<Vec<Object>, Fault> {
        self.all_pages(prefix, PaginatedListOptions::default(), retry).await
    }

    pub async fn children(&self, folder: &str, retry: &Retry) -> Result<Vec<Object>, Fault> {
        let options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        match self.all_pages(folder, options, retry).await {
            Err(fault) if is_refusal(&fault) => Ok(Vec::new()),
            objects => objects,
        }
    }

    async fn all_pages(
        &self,
        prefix: &str,
        mut options: PaginatedListOptions,
        retry: &Retry,
    ) -> Result<Vec<Object>, Fault> {
        let mut objects = Vec::new();
        for _ in 0..MOST_PAGES {
            let (page, next) = self.page(prefix, &options, retry).await?;
            objects.extend(page);
            if objects.len() > MOST_OBJECTS {
                let problem = format!("over {MOST_OBJECTS} objects are here; name fewer at a time");
                return Err(Fault::Refused(problem));
            } else if next.is_none() {
                return Ok(objects);
            } else if next == options.page_token {
                break;
            }
            options.page_token = next;
        }
        Err(Fault::Refused("the server's listing has no end".into()))
    }

    pub async fn sample(&self, prefix: &str, retry: &Retry) -> Result<Vec<Object>, Fault> {
        let options = PaginatedListOptions { max_keys: Some(SAMPLE_OBJECTS), ..Default::default() };
        match self.page(prefix, &options, retry).await {
            Err(fault) if is_refusal(&fault) => Ok(Vec::new()),
            page => Ok(page?.0),
        }
    }

    /// Its objects, and the token of the next page.
    async fn page(
        &self,
        prefix: &str,
        options: &PaginatedListOptions,
        retry: &Retry,
    ) -> Result<(Vec<Object>, Option<String>), Fault> {
        let prefix = Some(prefix).filter(|it| !it.is_empty());
        let ask = async || Ok(self.store.lister.list_paginated(prefix, options.clone()).await?);
        let page = retry.ask(ask).await.map_err(|fault| self.explained(fault))?;
        let objects = page.result.objects.into_iter().map(|found| self.object_of(found));
        Ok((objects.collect(), page.page_token.filter(|token| !token.is_empty())))
    }

    /// Gives `write` the `bytes` of this version of `object`, each piece with its offset.
    pub async fn read(
        &self,
        object: &Object,
        bytes: Range<u64>,
        retry: &Retry,
        write: impl Fn(&[u8], u64) -> bitsift_io::Result<()>,
    ) -> Result<(), Fault> {
        let (path, reached) = (path_of(&object.key)?, Cell::new(bytes.start));
        let attempt = async || {
            if reached.get() == bytes.end {
                return Ok(());
            }
            let range = Some(reached.get()..bytes.end).filter(|it| *it != (0..object.size));
            let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
            let answer = self.store.reader.get_opts(&path, options).await?;
            let now = self.object_of(answer.meta.clone());
            if now.size != object.size || object.etag.is_some() && now.etag != object.etag {
                return Err(Fault::Changed);
            }
            let mut body = answer.into_stream();
            while let Some(piece) = body.try_next().await? {
                let end = reached.get() + piece.len() as u64;
                if end > bytes.end {
                    return Err(Fault::Refused("the server sends more than it has listed".into()));
                }
                write(&piece, reached.replace(end))?;
            }
            if reached.get() == bytes.end { Ok(()) } else { Err(Fault::cut_short()) }
        };
        retry.resume(&reached, attempt).await.map_err(|fault| match fault.status() {
            Some(StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE) => Fault::Changed,
            _ => self.explained(fault),
        })
    }

    fn object_of(&self, found: ObjectMeta) -> Object {
        // A listing and a header may quote the same tag differently.
        let etag = found.e_tag.map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_owned());
        let (key, etag) = (found.location.into(), etag.filter(|tag| !tag.is_empty()));
        Object { bucket: self.root.clone(), key, size: found.size, etag }
    }

    fn explained(&self, fault: Fault) -> Fault {
        let is_elsewhere = match &fault {
            Fault::Status(_, Some(code)) => code == "AuthorizationHeaderMalformed",
            other => other.status() == Some(StatusCode::MOVED_PERMANENTLY),
        };
        match self.is_s3 && is_elsewhere {
            true => Fault::Refused(format!("{fault}; set AWS_REGION to the bucket's region")),
            false => fault,
        }
    }
}

fn path_of(key: &str) -> Result<Path, Fault> {
    Ok(Path::parse(key).map_err(object_store::Error::from)?)
}

fn is_refusal(fault: &Fault) -> bool {
    !fault.is_transient() && fault.status().is_some_and(|status| status.is_client_error())
}
