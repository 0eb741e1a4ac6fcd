//! Tells URLs from paths, and keeps their passwords and query strings out of what is shown or stored.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// What answers at a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Amazon S3, or a server with its protocol.
    S3,
    /// Google Cloud Storage.
    Gcs,
    /// Azure Blob Storage.
    Azure,
    /// Any HTTP server. It has files, but no folders.
    Web,
}

impl Service {
    fn of(scheme: &str) -> Option<Service> {
        match &*scheme.to_ascii_lowercase() {
            "s3" | "s3a" => Some(Service::S3),
            "gs" | "gcs" => Some(Service::Gcs),
            "az" | "azure" | "abfs" | "abfss" => Some(Service::Azure),
            "http" | "https" => Some(Service::Web),
            _ => None,
        }
    }
}

/// A URL that is given in place of a path. It prints without its user, password and query string.
///
/// ```
/// use bitsift_io::remote::Url;
///
/// let url = Url::parse("https://ada:secret@example.com/a.csv?sig=secret".as_ref()).unwrap();
/// assert_eq!(url.to_string(), "https://example.com/a.csv");
/// assert!(Url::parse("logs/a.csv".as_ref()).is_none());
/// ```
#[derive(Clone, Copy)]
pub struct Url<'a> {
    scheme: &'a str,
    /// With its `@`, or empty.
    login: &'a str,
    host: &'a str,
    /// With its first `/`, or empty.
    path: &'a str,
    /// With its `?` or `#`, or empty.
    query: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for a local path.
    pub fn parse(path: &'a Path) -> Option<Url<'a>> {
        let (scheme, rest) = path.to_str()?.split_once(":/")?;
        let service = Service::of(scheme);
        // Python's paths keep only one of the slashes.
        let rest = rest.strip_prefix('/').or(service.and(Some(rest)))?;
        if scheme.len() < 2 || !scheme.chars().all(is_in_scheme) {
            return None;
        }
        let (login, rest) = rest.split_at(login_length(rest, service));
        let query = match service {
            Some(Service::Web) | None => rest.find(['?', '#']),
            Some(_) => start_of_parameters(rest),
        };
        let (rest, query) = rest.split_at(query.unwrap_or(rest.len()));
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Some(Url { scheme, login, host, path, query })
    }

    /// `None` for a scheme that is not supported.
    pub fn service(&self) -> Option<Service> {
        Service::of(self.scheme)
    }

    /// What stands between the scheme and the path.
    pub fn host(&self) -> &'a str {
        self.host
    }

    /// The scheme and the host, as in `s3://bucket`.
    pub fn root(&self) -> String {
        format!("{}://{}", self.scheme.to_ascii_lowercase(), self.host)
    }

    /// What follows the host and its slash, without a query string.
    pub fn key(&self) -> &'a str {
        self.path.get(1..).unwrap_or_default()
    }

    /// Its key as that of a folder: empty, or with a last slash.
    pub fn folder(&self) -> String {
        let key = self.key();
        if key.is_empty() || key.ends_with('/') { key.into() } else { format!("{key}/") }
    }

    /// Whether its service has folders and patterns.
    pub fn is_in_bucket(&self) -> bool {
        self.service().is_some_and(|service| service != Service::Web)
    }

    /// Where the first wildcard of its key is.
    pub fn first_wildcard(&self) -> Option<usize> {
        self.key().find(['*', '?', '[']).filter(|_| self.is_in_bucket())
    }

    /// Whether it has a user or a query string.
    pub fn has_secrets(&self) -> bool {
        !self.login.is_empty() || !self.query.is_empty()
    }

    /// Whether it takes nothing but the address to read it.
    pub fn is_public(&self) -> bool {
        self.service() == Some(Service::Web) && !self.has_secrets()
    }

    /// As it prints, and with `?hidden=` if it had secrets, so that it is no more public than it was.
    pub fn marked(&self) -> String {
        format!("{self}{}", if self.has_secrets() { "?hidden=" } else { "" })
    }

    /// All of it, for a request. This must never be shown or stored.
    pub fn with_secrets(&self) -> String {
        [self.scheme, "://", self.login, self.host, self.path, self.query].concat()
    }
}

impl fmt::Display for Url<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.root(), self.path)
    }
}

fn is_in_scheme(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '+'
}

/// The bytes of `user:password@` at the start of `rest`.
fn login_length(rest: &str, service: Option<Service>) -> usize {
    let authority = |text: &str| text.find(['/', '?', '#']).unwrap_or(text.len());
    let first = &rest[..authority(rest)];
    let is_port = |text: &str| text.bytes().all(|it| it.is_ascii_digit());
    let has_password = first.split_once(':').is_some_and(|(_, after)| {
        !first.starts_with('[') && (service != Some(Service::Web) || !is_port(after))
    });
    // A password may be pasted with its slashes unescaped, as secret keys have them.
    let within = if has_password { rest } else { first };
    match within.find('@') {
        // Azure's `container@account` is the host.
        Some(_) if service == Some(Service::Azure) && !has_password => 0,
        Some(at) => at + rest[at..at + authority(&rest[at..])].rfind('@').unwrap_or(0) + 1,
        None => 0,
    }
}

/// In a bucket's URL a `?` is a wildcard, unless `name=` follows it.
fn start_of_parameters(rest: &str) -> Option<usize> {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '-' || it == '_';
    let has_name = |after: &str| {
        after.starts_with(is_in_name) && after.trim_start_matches(is_in_name).starts_with('=')
    };
    rest.match_indices('?').map(|(at, _)| at).find(|at| has_name(&rest[at + 1..]))
}

/// Whether `path` is a URL, of any scheme.
pub fn is_url(path: &Path) -> bool {
    Url::parse(path).is_some()
}

/// `path` as it may be shown and stored.
pub fn without_secrets(path: &Path) -> Cow<'_, Path> {
    Url::parse(path).map_or(path.into(), |url| PathBuf::from(url.to_string()).into())
}

/// `text`, with stars for the secrets of each URL in it. Every character keeps its place.
///
/// ```
/// let sql = "FROM 'https://u:pw@host/a.csv?sig=1' a";
/// assert_eq!(bitsift_io::remote::hide_secrets(sql), "FROM 'https://****@host/a.csv?*****' a");
/// ```
pub fn hide_secrets(text: &str) -> Cow<'_, str> {
    let (mut hidden, mut copied) = (String::new(), 0);
    for secret in secrets_in(text) {
        hidden.push_str(&text[copied..secret.start]);
        hidden.extend(text[secret.clone()].chars().map(|_| '*'));
        copied = secret.end;
    }
    if copied == 0 { text.into() } else { (hidden + &text[copied..]).into() }
}

fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let (mut secrets, mut done) = (Vec::new(), 0);
    while let Some(colon) = text[done..].find(":/").map(|at| done + at) {
        let start = done + text[done..colon].trim_end_matches(is_in_scheme).len();
        let end = colon + length_of_url(&text[colon..], text[..start].chars().next_back());
        if let Some(Url { login, host, path, query, .. }) = Url::parse(text[start..end].as_ref()) {
            let at = end - query.len() - path.len() - host.len();
            secrets.extend((!login.is_empty()).then(|| at - login.len()..at - 1));
            secrets.extend((!query.is_empty()).then(|| end - query.len() + 1..end));
        }
        done = end;
    }
    secrets
}

/// A URL that stands in quotes ends with those, and any other at a blank.
fn length_of_url(text: &str, before: Option<char>) -> usize {
    let Some(quote @ ('\'' | '"')) = before else {
        return text.find(char::is_whitespace).unwrap_or(text.len());
    };
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        if character == quote && characters.next_if(|next| next.1 == quote).is_none() {
            return at;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_prints_without_its_secrets() {
        for (given, shown) in [
            ("https://host:8443/a@b.csv", "https://host:8443/a@b.csv"),
            ("https://[::1]:8443/a@b.csv", "https://[::1]:8443/a@b.csv"),
            ("HTTPS://token@host/a.csv#token", "https://host/a.csv"),
            ("https://u:p@ss@host/a.csv?to=x@y&sig=a/b", "https://host/a.csv"),
            ("https://u:p?s/s@host/a.csv?to=x@y&sig=1", "https://host/a.csv"),
            ("https:/u:p@host?sig", "https://host"),
            ("s3://KEY:12/cd+@bucket/a.csv", "s3://bucket/a.csv"),
            ("s3://bucket/a#1/part-?/year=1/?.csv", "s3://bucket/a#1/part-?/year=1/?.csv"),
            ("s3://bucket/?.csv?X-Amz-Signature=1", "s3://bucket/?.csv"),
            ("abfss://box@me.dfs.core.windows.net/a?sv=1", "abfss://box@me.dfs.core.windows.net/a"),
            ("ftp://u:p@host/a.csv?x", "ftp://host/a.csv"),
        ] {
            assert_eq!(without_secrets(given.as_ref()).to_str(), Some(shown));
        }
    }

    #[test]
    fn a_path_is_no_url() {
        for path in ["", "-", "C://data", "C:/data", "ftp:/a", "./s3://a", "a b://c", "s3:a"] {
            assert!(!is_url(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn every_url_in_a_text_loses_its_secrets() {
        for (given, shown) in [
            ("'s3://k:s@b/é', 'http://h?é''x y' z", "'s3://***@b/é', 'http://h?******' z"),
            ("at http://u@h/a?b=1 and \"gs://b/c?d=2", "at http://*@h/a?*** and \"gs://b/c?***"),
            ("a:/b :// http://h/a? http://@h", "a:/b :// http://h/a? http://@h"),
        ] {
            assert_eq!(hide_secrets(given), shown);
        }
    }
}
