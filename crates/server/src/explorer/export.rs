//! A result as a file to download. It is written whole first, so that a failure reaches the page as
//! an error, and never the user's disk as a file that looks complete.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::Response;
use bitsift_table::{Cancel, FileFormat};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::Shared;
use super::reply::{self, Refusal};
use super::versions::Wanted;
use super::work::explain;
use crate::{locked, random_secret};

/// The page fetches a file at once, so one that waits longer, or behind more, is not wanted.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const MOST_WAITING: usize = 8;
const CHUNK_BYTES: u64 = 256 << 10;
/// With an ending, so many characters fit any file system's 255 bytes.
const LONGEST_STEM: usize = 60;

#[derive(Deserialize)]
pub(super) struct Asked {
    sql: String,
    format: String,
    /// The file's stem.
    name: String,
    #[serde(flatten)]
    wanted: Wanted,
}

/// The files that wait to be fetched, the oldest first.
#[derive(Default)]
pub(super) struct Downloads(Mutex<VecDeque<Download>>);

struct Download {
    id: String,
    /// It has no name, so nobody else can open it, and it ends with the process.
    file: File,
    bytes: u64,
    media_type: &'static str,
    disposition: String,
    made: Instant,
}

pub(super) fn prepare(shared: &Shared, cancel: Cancel, asked: Asked) -> Result<Response, Refusal> {
    let (Asked { sql, format: ending, name, wanted }, options) = (asked, &shared.options);
    let (format, media_type) = match ending.as_str() {
        "csv" => (Some(FileFormat::CSV), "text/csv; charset=utf-8"),
        "parquet" => (Some(FileFormat::Parquet), "application/vnd.apache.parquet"),
        "xlsx" => (
            Some(FileFormat::Workbook),
            "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        ),
        "roaring" => (None, "application/octet-stream"),
        _ => return Err(Refusal::bad_request("the formats are csv, parquet, xlsx and roaring")),
    };
    let shown = wanted.version.clone();
    let (database, version) = wanted.open(shared, cancel)?;
    if shown.is_some() && shown != version {
        let problem =
            "the version of the table that this page shows is gone; reload it, and export again";
        return Err(Refusal::new(StatusCode::CONFLICT, problem));
    }
    let failed = |error| Refusal::bad_request(explain(&error, &sql, &database));
    let unwritable = |cause: io::Error| {
        let folder = options.temporary.display();
        Refusal::new(StatusCode::INSUFFICIENT_STORAGE, format!("cannot write in {folder}: {cause}"))
    };
    let answer = database.query(&sql).map_err(failed)?;
    let mut notices = answer.notices().to_vec();
    let mut output = BufWriter::new(tempfile::tempfile_in(&options.temporary).map_err(unwritable)?);
    match (format, &options.write_roaring) {
        (Some(format), _) => {
            let written = format.write_within(answer, &options.temporary, &mut output);
            written.map_err(failed)?.map_err(unwritable)?;
        }
        (None, Some(write)) => {
            notices.extend(write(answer, &mut output).map_err(Refusal::bad_request)?);
        }
        (None, None) => return Err(Refusal::bad_request("this explorer writes no roaring bitmap")),
    }
    let mut file = output.into_inner().map_err(|it| unwritable(it.into_error()))?;
    let bytes = file.stream_position().and_then(|end| file.rewind().map(|()| end));
    let (bytes, id) = (bytes.map_err(unwritable)?, random_secret().map_err(Refusal::internal)?);
    let url = shared.guard.with_token(&format!("/api/download/{id}"));
    let (disposition, made) = (disposition(&name, &ending), Instant::now());
    shared.downloads.add(Download { id, file, bytes, media_type, disposition, made });
    Ok(reply::of_json(json!({ "url": url, "notices": notices }).to_string()))
}

/// A table's name may hold anything, and must not become a path, a hidden file or another header.
fn disposition(stem: &str, ending: &str) -> String {
    let plain = |it: char| if it.is_alphanumeric() || " -.,()+".contains(it) { it } else { '_' };
    let stem: String = stem.chars().take(LONGEST_STEM).map(plain).collect();
    let stem = Some(stem.trim_matches(['.', ' ', '-'])).filter(|it| !it.is_empty());
    let stem = stem.unwrap_or("export");
    let ascii = stem.replace(|it: char| !it.is_ascii(), "_");
    let encoded = utf8_percent_encode(stem, NON_ALPHANUMERIC);
    format!("attachment; filename=\"{ascii}.{ending}\"; filename*=UTF-8''{encoded}.{ending}")
}

impl Downloads {
    fn add(&self, download: Download) {
        let mut waiting = locked(&self.0);
        if waiting.len() == MOST_WAITING {
            waiting.pop_front();
        }
        waiting.push_back(download);
    }

    pub fn drop_unclaimed(&self) {
        locked(&self.0).retain(|it| it.made.elapsed() < LONGEST_WAIT);
    }

    /// Gives the file up as it is sent.
    pub fn send(&self, id: &str) -> Result<Response, Refusal> {
        let mut waiting = locked(&self.0);
        let found = waiting.iter().position(|it| it.id == id).and_then(|at| waiting.remove(at));
        let gone = || Refusal::new(StatusCode::NOT_FOUND, "this file is gone; export it again");
        let Download { file, bytes, media_type, disposition, .. } = found.ok_or_else(gone)?;
        let chunks = (0..bytes.div_ceil(CHUNK_BYTES)).map(move |_| {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            (&file).take(CHUNK_BYTES).read_to_end(&mut chunk).map(|_| chunk)
        });
        Response::builder()
            .header(CONTENT_TYPE, media_type)
            .header(CONTENT_LENGTH, bytes)
            .header(CONTENT_DISPOSITION, disposition)
            .body(Body::from_stream(futures_util::stream::iter(chunks)))
            .map_err(Refusal::internal)
    }
}
