//! Downloads from any HTTP server. The store of `object_store` needs WebDAV's manners, such as a
//! length for every file, which a plain server may not have.

use std::cell::Cell;
use std::io::Read;
use std::path::Path;

use bitsift_io::remote::{DownloadFile, Url};
use bitsift_io::{Input, PathContext};
use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_RANGE, CONTENT_TYPE, ETAG, HeaderValue, IF_RANGE, LAST_MODIFIED, RANGE,
};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Response, StatusCode};

use crate::client::Progress;
use crate::fault::Fault;
use crate::retry::Retry;

const MOST_REDIRECTS: usize = 10;

pub fn client(retry: &Retry) -> Result<Client, Fault> {
    let follow = |attempt: Attempt| {
        let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
        if attempt.previous().len() > MOST_REDIRECTS {
            attempt.error(format!("it is redirected over {MOST_REDIRECTS} times"))
        } else if was_secure && attempt.url().scheme() != "https" {
            attempt.error("it is redirected from HTTPS to plain HTTP")
        } else {
            attempt.follow()
        }
    };
    // A referrer would give a signed query string to the next server.
    let builder = Client::builder().referer(false).redirect(Policy::custom(follow));
    let builder = builder.user_agent(crate::USER_AGENT).http1_only();
    Ok(builder.connect_timeout(retry.timeout).read_timeout(retry.timeout).build()?)
}

/// What a server has said of a file.
#[derive(PartialEq)]
struct Version {
    size: Option<u64>,
    etag: Option<HeaderValue>,
    /// Only beside a size, since what is made for each request may have the time of that.
    modified: Option<HeaderValue>,
}

impl Version {
    fn of(answer: &Response) -> Version {
        let (size, header) = (answer.content_length(), |name| answer.headers().get(name).cloned());
        Version { size, etag: header(ETAG), modified: size.and(header(LAST_MODIFIED)) }
    }

    /// Only a strong tag promises that two answers have the same bytes.
    fn strong_etag(&self) -> Option<&HeaderValue> {
        self.etag.as_ref().filter(|tag| !tag.as_bytes().starts_with(b"W/"))
    }
}

/// Copies the file at `url` into a file of its own in `temporary`.
pub async fn download(
    client: &Client,
    url: Url<'_>,
    temporary: &Path,
    retry: &Retry,
    progress: &Progress,
) -> Result<Input, Fault> {
    let (file, reached) = (DownloadFile::create(temporary)?, Cell::new(0));
    let (mut first, mut is_html) = (None::<Version>, false);
    let attempt = async || {
        let mut request = client.get(url.with_secrets()).header(ACCEPT_ENCODING, "identity");
        let size = first.as_ref().and_then(|version| version.size);
        let rest = size.filter(|&size| (1..size).contains(&reached.get()));
        let rest = rest.zip(first.as_ref().and_then(Version::strong_etag));
        if let Some((_, etag)) = rest {
            request = request.header(RANGE, format!("bytes={}-", reached.get()));
            request = request.header(IF_RANGE, etag);
        }
        let mut answer = request.send().await?;
        match (answer.status(), rest) {
            (StatusCode::PARTIAL_CONTENT, Some((size, etag))) => {
                check_rest(&answer, reached.get(), size, etag)?;
            }
            (StatusCode::RANGE_NOT_SATISFIABLE, Some(_)) => return Err(Fault::Changed),
            (StatusCode::OK, _) => {
                let now = Version::of(&answer);
                match &first {
                    Some(first) if *first != now => return Err(Fault::Changed),
                    Some(_) => progress.take_back(reached.take()),
                    None => progress.expect(first.insert(now).size.unwrap_or(0)),
                }
                let kind = answer.headers().get(CONTENT_TYPE);
                is_html = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
            }
            (status, _) => return Err(Fault::Status(status, None)),
        }
        while let Some(piece) = answer.chunk().await? {
            file.write_at(&piece, reached.get())?;
            reached.update(|before| before + piece.len() as u64);
            progress.add(piece.len() as u64);
        }
        match first.as_ref().and_then(|version| version.size) {
            Some(size) if reached.get() < size => Err(Fault::cut_short()),
            Some(size) if reached.get() > size => Err(Fault::Changed),
            _ => Ok(()),
        }
    };
    retry.resume(&reached, attempt).await?;
    let input = file.input(url.to_string().as_ref(), 0..reached.get());
    if is_html && starts_with_tag(&input)? {
        let problem = "this is a web page, and no data file; give the URL of the file itself";
        return Err(Fault::Refused(problem.into()));
    }
    Ok(input)
}

/// Fails unless `answer` goes on from `start` in the same version of the file.
fn check_rest(answer: &Response, start: u64, size: u64, etag: &HeaderValue) -> Result<(), Fault> {
    let range = answer.headers().get(CONTENT_RANGE).and_then(|it| it.to_str().ok());
    let range = range.unwrap_or_default();
    if answer.headers().get(ETAG).is_some_and(|now| now != etag) {
        Err(Fault::Changed)
    } else if range.starts_with(&format!("bytes {start}-")) && range.ends_with(&format!("/{size}"))
    {
        Ok(())
    } else {
        Err(Fault::Refused("the server answers with other bytes than were asked for".into()))
    }
}

/// Scripts often call their CSV HTML, so the type alone does not tell.
fn starts_with_tag(input: &Input) -> bitsift_io::Result<bool> {
    let mut head = Vec::new();
    input.stored(0)?.take(1024).read_to_end(&mut head).at("read", input.name())?;
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&head);
    Ok(text.trim_ascii_start().starts_with(b"<"))
}
