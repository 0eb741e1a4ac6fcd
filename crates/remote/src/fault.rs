//! Why a request failed, in words of our own. The libraries' texts have whole URLs, and a service's
//! answer may repeat the request with its keys, so neither is passed on.

use std::error::Error as StdError;
use std::fmt;
use std::io::{self, ErrorKind};

use bitsift_io::Error;
use bitsift_io::remote::{failure, hide_secrets};
use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};
use reqwest::StatusCode;

pub enum Fault {
    /// The server said no, perhaps with a code such as `NoSuchBucket`.
    Status(StatusCode, Option<String>),
    /// No connection could be made.
    Unreachable(String),
    /// A connection broke or fell silent.
    Dropped(String),
    /// The file is no longer the version that was listed or begun.
    Changed,
    /// There are no credentials, or they are not good enough.
    Denied(String),
    /// Anything else that asking again would not mend.
    Refused(String),
    /// On this machine.
    Local(Error),
}

impl Fault {
    pub fn cut_short() -> Fault {
        Fault::Dropped("the answer ended early".into())
    }

    pub fn status(&self) -> Option<StatusCode> {
        if let Fault::Status(status, _) = self { Some(*status) } else { None }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Fault::Status(status, _) => matches!(status.as_u16(), 408 | 429 | 500 | 502..),
            Fault::Unreachable(_) | Fault::Dropped(_) => true,
            _ => false,
        }
    }

    /// The error for the file `name`, which has no secrets.
    pub fn at(self, name: impl ToString) -> Error {
        let kind = match self {
            Fault::Local(error) => return error,
            Fault::Changed => return Error::Changed(name.to_string().into()),
            Fault::Status(StatusCode::NOT_FOUND | StatusCode::GONE, _) => ErrorKind::NotFound,
            Fault::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)
            | Fault::Denied(_) => ErrorKind::PermissionDenied,
            _ => ErrorKind::Other,
        };
        failure(name, kind, self.to_string())
    }

    fn of_transport(error: &(dyn StdError + 'static), is_connect: bool) -> Fault {
        // TLS reports what it refuses as invalid data.
        let is_tls = |cause: &io::Error| match cause.get_ref().and_then(|it| it.downcast_ref()) {
            Some::<&io::Error>(inner) => inner.kind() == ErrorKind::InvalidData,
            None => cause.kind() == ErrorKind::InvalidData,
        };
        match innermost(error) {
            cause if !is_connect => Fault::Dropped(cause),
            cause if causes(error).filter_map(|it| it.downcast_ref()).any(is_tls) => {
                Fault::Refused(format!("there is no secure connection ({cause})"))
            }
            cause => Fault::Unreachable(cause),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::Status(status, code) => {
                write!(formatter, "the server answers {}", status.as_u16())?;
                let reason = code.as_deref().or(status.canonical_reason());
                reason.iter().try_for_each(|reason| write!(formatter, " ({reason})"))
            }
            Fault::Unreachable(cause) => {
                write!(formatter, "the server cannot be reached ({cause})")
            }
            Fault::Dropped(cause) => write!(formatter, "the connection keeps failing ({cause})"),
            Fault::Changed => formatter.write_str("it changed while it was read"),
            Fault::Denied(problem) | Fault::Refused(problem) => formatter.write_str(problem),
            Fault::Local(error) => write!(formatter, "{error}"),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Local(error)
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Fault {
        let error = error.without_url();
        match error.is_builder() || error.is_redirect() {
            true => Fault::Refused(innermost(&error)),
            false => Fault::of_transport(&error, error.is_connect()),
        }
    }
}

impl From<object_store::Error> for Fault {
    fn from(error: object_store::Error) -> Fault {
        let request = causes(&error).find_map(|it| it.downcast_ref::<RetryError>());
        let transport = causes(&error).find_map(|it| it.downcast_ref::<HttpError>());
        match (request, transport.map(HttpError::kind)) {
            (Some(request), _) if let Some(status) = request.status() => {
                Fault::Status(status, request.body().and_then(code_in))
            }
            // Only a redirect that names no place has neither a status nor a cause.
            (Some(_), None) => Fault::Status(StatusCode::MOVED_PERMANENTLY, None),
            (_, Some(kind)) if kind != HttpErrorKind::InvalidRequest => {
                Fault::of_transport(&error, kind == HttpErrorKind::Connect)
            }
            _ if let object_store::Error::InvalidPath { source } = &error => {
                let problem = source.to_string().replace(char::is_control, "?");
                Fault::Refused(format!("an object has a name that no file could have ({problem})"))
            }
            _ => Fault::Refused(innermost(&error)),
        }
    }
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The text of the first cause, less the values that it quotes, which may be keys.
fn innermost(error: &(dyn StdError + 'static)) -> String {
    let text = causes(error).last().unwrap_or(error).to_string();
    let text = hide_secrets(&text).replace(char::is_control, " ");
    let quotes = ['"', '`'];
    match (text.find(quotes), text.rfind(quotes)) {
        (Some(first), Some(last)) if first < last => {
            format!("{}...{}", &text[..=first], &text[last..])
        }
        _ => text,
    }
}

/// All three services name a fault by one word in XML.
fn code_in(body: &str) -> Option<String> {
    let (code, _) = body.split_once("<Code>")?.1.split_once('<')?;
    let is_word = (1..64).contains(&code.len()) && code.bytes().all(|it| it.is_ascii_alphabetic());
    is_word.then(|| code.into())
}
