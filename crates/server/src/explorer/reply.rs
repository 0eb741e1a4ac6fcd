//! Responses, and the headers that all of them have.

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use bitsift_io::remote::hide_secrets;
use serde_json::json;

const PROTECTIONS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// Why a request has no answer.
pub(super) struct Refusal {
    status: StatusCode,
    problem: String,
}

impl Refusal {
    pub fn new(status: StatusCode, problem: impl Into<String>) -> Refusal {
        Refusal { status, problem: problem.into() }
    }

    pub fn bad_request(problem: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, problem)
    }

    pub fn internal(problem: impl ToString) -> Refusal {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, problem.to_string())
    }

    pub fn into_response(self) -> Response {
        let mut response = of_json(json!({ "error": hide_secrets(&self.problem) }).to_string());
        *response.status_mut() = self.status;
        response
    }
}

pub(super) fn of_type(media_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub(super) fn of_json(json: impl Into<Body>) -> Response {
    of_type("application/json", json.into())
}

pub(super) fn redirect(to: &str) -> Result<Response, Refusal> {
    let response = Response::builder().status(StatusCode::SEE_OTHER).header(LOCATION, to);
    response.body(Body::empty()).map_err(Refusal::internal)
}

pub(super) fn protect(mut response: Response) -> Response {
    for (name, value) in PROTECTIONS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
