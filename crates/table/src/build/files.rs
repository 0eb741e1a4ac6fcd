//! The files that a user's paths stand for, and who may read them.

use std::path::{Path, PathBuf};

use bitsift_ingest::list_url;
use bitsift_io::Readers;
use bitsift_io::remote::{Url, is_url};
use bitsift_store::{files_of_index, is_index};
use bitsift_value::Result;

/// Paths that follow one another, and are all local or all URLs.
pub(super) enum Run<'a, P> {
    Local(&'a [P]),
    Urls(Vec<Url<'a>>),
}

pub(super) fn runs<P: AsRef<Path>>(paths: &[P]) -> impl Iterator<Item = Run<'_, P>> {
    paths.chunk_by(|a, b| is_url(a.as_ref()) == is_url(b.as_ref())).map(|run| {
        let urls = run.iter().map(|path| Url::parse(path.as_ref())).collect::<Option<_>>();
        urls.map_or(Run::Local(run), Run::Urls)
    })
}

/// `paths`, with each folder replaced by the data files in it. So is a folder or a pattern in a bucket.
pub fn data_files(paths: &[impl AsRef<Path>], notices: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for run in runs(paths) {
        match run {
            Run::Local(paths) => {
                files.extend(bitsift_ingest::data_files(paths, is_index, notices)?)
            }
            Run::Urls(urls) => {
                for url in urls {
                    files.extend(list_url(url, notices)?.into_iter().map(|(file, _)| file));
                }
            }
        }
    }
    Ok(files)
}

/// Those who may read all of `tables`, each an index, a data file or a folder of them.
pub fn readers_of(tables: &[impl AsRef<Path>]) -> Readers {
    let mut readers = Readers::default();
    for table in tables.iter().map(AsRef::as_ref) {
        let files = match is_index(table) {
            _ if is_url(table) => vec![table.into()],
            true => files_of_index(table),
            // What cannot be listed fails when it is read.
            false => data_files(&[table], &mut Vec::new()).unwrap_or_default(),
        };
        let with_folders = files.iter().flat_map(|file| file.ancestors());
        with_folders.filter(|path| path.starts_with(table)).for_each(|path| readers.add(path));
    }
    readers
}
