//! From a request to what answers it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::reply::{self, Refusal};
use super::{Shared, export, guard, page, peer, query, work};

const MOST_BODY_BYTES: usize = 16 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn respond(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    reply::protect(route(shared, from, request).await.unwrap_or_else(Refusal::into_response))
}

async fn route(
    shared: Arc<Shared>,
    from: SocketAddr,
    request: Request,
) -> Result<Response, Refusal> {
    let (request, body) = request.into_parts();
    guard::check_site(&request)?;
    let path: Vec<&str> = request.uri.path().split('/').skip(1).collect();
    match path[..] {
        ["api", "download", _] => shared.guard.check_token_in_address(&request)?,
        ["api", ..] => shared.guard.check_token_in_header(&request)?,
        _ => {}
    }
    let unknown = || Refusal::new(StatusCode::NOT_FOUND, "there is no such page or call");
    match (request.method.as_str(), &path[..]) {
        ("GET" | "HEAD", [""]) => page::file("index.html").ok_or_else(unknown),
        ("GET" | "HEAD", ["page", name]) => page::file(name).ok_or_else(unknown),
        ("GET", ["open", code]) => {
            shared.guard.redeem(code, || peer::is_own(from, shared.address))?;
            reply::redirect(&shared.guard.with_token("/"))
        }
        ("GET", ["api", "status"]) => Ok(status(&shared)),
        ("POST", ["api", "query"]) => {
            let asked = read_json(body).await?;
            work::run(shared, Box::new(move |shared, cancel| query::answer(shared, cancel, asked)))
                .await
        }
        ("POST", ["api", "export"]) => {
            let asked = read_json(body).await?;
            work::run(
                shared,
                Box::new(move |shared, cancel| export::prepare(shared, cancel, asked)),
            )
            .await
        }
        ("GET", ["api", "download", id]) => shared.downloads.send(id),
        _ => Err(unknown()),
    }
}

fn status(shared: &Shared) -> Response {
    let progress = shared.options.indexing.progress();
    let indexing = progress.map(|it| json!({ "done": it.done, "total": it.total }));
    reply::of_json(json!({ "source": shared.options.source, "indexing": indexing }).to_string())
}

async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Refusal> {
    let too_late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request has not ended");
    // The only other cause is a broken connection, on which nobody reads this.
    let too_large = |_| {
        let problem = format!("a request may have at most {} MiB", MOST_BODY_BYTES >> 20);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, problem)
    };
    let read = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MOST_BODY_BYTES)).await;
    serde_json::from_slice(&read.map_err(too_late)?.map_err(too_large)?)
        .map_err(|cause| Refusal::bad_request(format!("the request is malformed: {cause}")))
}
