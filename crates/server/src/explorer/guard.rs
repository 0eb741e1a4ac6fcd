//! Who may ask. The token keeps out this machine's other users, and the headers keep out other
//! sites that are open in the same browser.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use subtle::ConstantTimeEq;

use super::reply::Refusal;
use crate::{locked, random_secret};

/// Long enough for a browser's cold start.
const CODE_LIFE: Duration = Duration::from_secs(120);
const MOST_CODES: usize = 16;
const SPENT: &str = "this address works only once, within two minutes; open the one that bitsift \
                     printed, or show the explorer again in your notebook";

pub(super) struct Guard {
    token: String,
    /// The one-time codes and when they were made, the oldest first.
    codes: Mutex<VecDeque<(String, Instant)>>,
}

impl Guard {
    pub fn new() -> io::Result<Guard> {
        Ok(Guard { token: random_secret()?, codes: Mutex::default() })
    }

    pub fn with_token(&self, path: &str) -> String {
        format!("{path}?token={}", self.token)
    }

    pub fn new_code(&self) -> io::Result<String> {
        let code = random_secret()?;
        let mut codes = locked(&self.codes);
        if codes.len() == MOST_CODES {
            codes.pop_front();
        }
        codes.push_back((code.clone(), Instant::now()));
        Ok(code)
    }

    /// Uses up a one-time code, if that is what is `given`. Another user may have read it from the
    /// browser's command line, and be quicker than the browser.
    pub fn redeem(&self, given: &str, is_own_user: impl Fn() -> bool) -> Result<(), Refusal> {
        let mut codes = locked(&self.codes);
        let found = codes.iter().position(|(code, _)| is_same(code, given) && is_own_user());
        match found.and_then(|at| codes.remove(at)) {
            Some((_, made)) if made.elapsed() < CODE_LIFE => Ok(()),
            _ => Err(forbidden(SPENT)),
        }
    }

    pub fn check_token_in_header(&self, request: &Parts) -> Result<(), Refusal> {
        let header = request.headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        self.check_token(header.and_then(|it| it.strip_prefix("Bearer ")))
    }

    /// For a link, which can carry no header.
    pub fn check_token_in_address(&self, request: &Parts) -> Result<(), Refusal> {
        let mut pairs = request.uri.query().unwrap_or_default().split('&');
        self.check_token(pairs.find_map(|it| it.strip_prefix("token=")))
    }

    fn check_token(&self, given: Option<&str>) -> Result<(), Refusal> {
        let problem = "the token is missing or wrong; open the address that bitsift printed";
        let is_right = given.is_some_and(|it| is_same(&self.token, it));
        is_right.then_some(()).ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, problem))
    }
}

fn is_same(secret: &str, given: &str) -> bool {
    secret.as_bytes().ct_eq(given.as_bytes()).into()
}

/// Refuses what a page of another site has made the browser send.
pub(super) fn check_site(request: &Parts) -> Result<(), Refusal> {
    let all = |name: &str| request.headers.get_all(name).into_iter().map(text_of);
    // A site whose own name has been pointed at loopback still sends that name.
    let host = match all(HOST.as_str()).collect::<Vec<_>>()[..] {
        [host] if is_loopback(host) && request.uri.authority().is_none() => host,
        _ => return Err(forbidden("the explorer answers only as 127.0.0.1 or localhost")),
    };
    // A link from elsewhere, such as a notebook, may lead to the page, which holds no data.
    let is_visit = request.uri.path() == "/" && all("sec-fetch-dest").eq(["document"]);
    let is_own = all(ORIGIN.as_str()).all(|it| it.strip_prefix("http://") == Some(host))
        && (is_visit || all("sec-fetch-site").all(|it| matches!(it, "same-origin" | "none")));
    is_own.then_some(()).ok_or_else(|| forbidden("the explorer answers only its own page"))
}

fn text_of(value: &HeaderValue) -> &str {
    value.to_str().unwrap_or_default()
}

/// With any port, since a tunnel such as `ssh -L` may have another.
fn is_loopback(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|it| it.1.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |it| it.0);
    matches!(name, "127.0.0.1" | "[::1]") || name.eq_ignore_ascii_case("localhost")
}

fn forbidden(problem: &str) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, problem)
}
