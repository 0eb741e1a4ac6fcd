//! Copies the files at URLs to this machine, and opens them as sources.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bitsift_io::remote::{Client, Object, RemoteFile, Url, connect, service_of};
use bitsift_value::Result;

use super::buckets::Finder;
use super::sources::{Source, open_input};
use crate::{Context, Origin};

/// The size of an object and the hash of its ETag, which stand where a local file has its size and time.
fn stamp(object: &Object) -> Option<(u64, u64)> {
    Some((object.size, bitsift_sketch::hash(object.etag.as_ref()?.as_bytes())))
}

/// The stamp that each URL was last taken with. The files in an archive are below it, and have its stamp.
fn latest_stamps(taken: &[Origin]) -> HashMap<&str, (u64, u64)> {
    let mut latest = HashMap::new();
    for (path, stamp) in taken.iter().filter_map(|it| Some((it.path.as_deref()?, it.stamp?))) {
        latest.extend(path.match_indices('/').map(|(at, _)| (&path[..at], stamp)));
        latest.insert(path, stamp);
    }
    latest
}

fn find<'a>(
    client: &mut dyn Client,
    urls: &[Url<'a>],
    notices: &mut Vec<String>,
) -> Result<Vec<RemoteFile<'a>>> {
    let (mut finder, mut files) = (Finder::new(client, notices), Vec::new());
    for &url in urls {
        files.extend(finder.files(url)?);
    }
    Ok(files)
}

/// The URL of a file, with any secrets, and what tells this version of it from others, if anything does.
pub type StampedUrl = (PathBuf, Option<(u64, u64)>);

/// The files that `url` stands for. Nothing is downloaded.
pub fn list_url(url: Url, notices: &mut Vec<String>) -> Result<Vec<StampedUrl>> {
    let stamped = |file| match file {
        RemoteFile::Object(object) => (object.name().into(), stamp(&object)),
        RemoteFile::Web(url) => (url.with_secrets().into(), None),
    };
    Ok(find(&mut *connect(url)?, &[url], notices)?.into_iter().map(stamped).collect())
}

/// The URLs of the objects directly in the folder `url` of a bucket, but for the empty ones.
pub fn objects_in(url: Url) -> Result<Vec<PathBuf>> {
    service_of(url)?;
    let objects = connect(url)?.children(url, &url.folder())?;
    Ok(objects.iter().filter(|it| it.size > 0).map(|it| it.name().into()).collect())
}

/// Downloads the files that `urls` stand for into the folder `temporary`, and opens them. An object
/// that was last `taken` in the same version is left out.
pub fn open_urls(
    urls: &[Url],
    taken: &[Origin],
    temporary: &Path,
    context: &Context,
    notices: &mut Vec<String>,
) -> Result<Vec<Source>> {
    let Some(&first) = urls.first() else { return Ok(Vec::new()) };
    let mut client = connect(first)?;
    let mut files = find(&mut *client, urls, notices)?;
    let latest = latest_stamps(taken);
    files.retain(|file| match file {
        RemoteFile::Object(it) => stamp(it).is_none_or(|now| latest.get(&*it.name()) != Some(&now)),
        RemoteFile::Web(_) => true,
    });
    let report = |done: u64, total: u64| {
        context.expect_bytes(total.max(done));
        context.report(done).map_err(|_| bitsift_io::Error::Interrupted)
    };
    let inputs = client.download(&files, temporary, &report)?;
    drop(client);
    let mut sources = Vec::new();
    for (file, input) in files.iter().zip(inputs) {
        bitsift_io::check_interrupt()?;
        let (name, size) = (input.name().to_owned(), input.size());
        let stamp = if let RemoteFile::Object(object) = file { stamp(object) } else { None };
        let mut source = open_input(input, &name, temporary)?;
        source.path = Some(name.to_string_lossy().into_owned());
        source.stamp = stamp.or(Some((size, 0)));
        sources.push(source);
    }
    Ok(sources)
}
