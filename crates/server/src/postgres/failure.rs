//! Errors as Postgres clients know them, each with its SQLSTATE code.

use std::io;

use bitsift_table::{Diagnostic, Error, Place};
use bitsift_value::excerpt;
use pgwire::error::PgWireError;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};

const CONNECTION_LOST: &str = "08006";
pub(super) const PROTOCOL_VIOLATION: &str = "08P01";
const UNSUPPORTED: &str = "0A000";
pub(super) const TIME_OVERFLOW: &str = "22008";
pub(super) const NOT_UTF8: &str = "22021";
pub(super) const BAD_SETTING: &str = "22023";
pub(super) const BAD_TEXT: &str = "22P02";
pub(super) const BAD_BINARY: &str = "22P03";
pub(super) const IN_TRANSACTION: &str = "25001";
pub(super) const READ_ONLY: &str = "25006";
pub(super) const NO_TRANSACTION: &str = "25P01";
pub(super) const FAILED_TRANSACTION: &str = "25P02";
const UNKNOWN_STATEMENT: &str = "26000";
pub(super) const NOT_AUTHORIZED: &str = "28000";
pub(super) const WRONG_PASSWORD: &str = "28P01";
const UNKNOWN_PORTAL: &str = "34000";
pub(super) const UNKNOWN_SAVEPOINT: &str = "3B001";
const MISMATCH: &str = "42000";
pub(super) const SYNTAX: &str = "42601";
pub(super) const UNKNOWN_SETTING: &str = "42704";
pub(super) const DUPLICATE_PORTAL: &str = "42P03";
pub(super) const DUPLICATE_STATEMENT: &str = "42P05";
pub(super) const TOO_MANY_CONNECTIONS: &str = "53300";
pub(super) const PAST_LIMIT: &str = "54000";
pub(super) const WRONG_STATE: &str = "55000";
pub(super) const FIXED_SETTING: &str = "55P02";
pub(super) const CANCELLED: &str = "57014";
pub(super) const SHUTDOWN: &str = "57P01";
pub(super) const INTERNAL: &str = "XX000";

pub(super) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(super) struct Failure {
    pub code: &'static str,
    pub message: String,
    hint: Option<String>,
    place: Option<Place>,
    /// Of the character at fault, from 1.
    position: Option<u32>,
    is_stale_plan: bool,
}

impl Failure {
    pub fn new(code: &'static str, message: impl Into<String>) -> Failure {
        Failure {
            code,
            message: message.into(),
            hint: None,
            place: None,
            position: None,
            is_stale_plan: false,
        }
    }

    pub fn unsupported(construct: impl Into<String>) -> Failure {
        Error::unsupported(construct).into()
    }

    pub fn shutdown() -> Failure {
        Failure::new(SHUTDOWN, "the server is shutting down")
    }

    pub fn no_statement(name: &str) -> Failure {
        Failure::new(
            UNKNOWN_STATEMENT,
            format!("there is no prepared statement \"{}\"", excerpt(name)),
        )
    }

    pub fn no_portal(name: &str) -> Failure {
        Failure::new(UNKNOWN_PORTAL, format!("there is no cursor or portal \"{}\"", excerpt(name)))
    }

    /// Drivers know it by these words or by the name of the routine that says them in PostgreSQL, and prepare the statement again.
    pub fn stale_plan() -> Failure {
        let failure = Failure::new(UNSUPPORTED, "cached plan must not change result type");
        Failure { is_stale_plan: true, ..failure }
    }

    pub fn without_place(self) -> Failure {
        Failure { place: None, ..self }
    }

    /// Whether a statement fails so with any values for its parameters.
    pub fn is_about_names(&self) -> bool {
        self.code.starts_with("42") && self.code != MISMATCH
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Failure {
        Failure { hint: Some(hint.into()), ..self }
    }

    /// Finds its place in `statement`, which follows the text `before` in the client's message.
    pub fn within(mut self, before: &str, statement: &str) -> Failure {
        if let Some(Place { line, column, .. }) = self.place.take() {
            let above = statement.split_inclusive('\n').take(line.saturating_sub(1) as usize);
            let skipped: usize = above.chain([before]).map(|it| it.chars().count()).sum();
            self.position = u32::try_from(skipped as u64 + column).ok();
        }
        self
    }

    /// Whether there is no client left to tell.
    pub fn is_lost(&self) -> bool {
        self.code == CONNECTION_LOST
    }

    pub fn response(self, severity: &str) -> ErrorResponse {
        ErrorResponse::new(self.fields(severity))
    }

    pub fn notice(self, severity: &str) -> NoticeResponse {
        NoticeResponse::new(self.fields(severity))
    }

    fn fields(self, severity: &str) -> Vec<(u8, String)> {
        let mut fields = vec![(b'S', severity.into()), (b'V', severity.into())];
        fields.extend([(b'C', self.code.into()), (b'M', without_nul(&self.message))]);
        fields.extend(self.hint.map(|hint| (b'H', without_nul(&hint))));
        fields.extend(self.position.map(|position| (b'P', position.to_string())));
        fields.extend(self.is_stale_plan.then(|| (b'R', "RevalidateCachedQuery".into())));
        fields
    }
}

/// A zero byte ends a name or a message on the wire, and what follows it would be read as more fields.
pub(super) fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let code = error.sqlstate();
        match error {
            Error::Query(diagnostic) | Error::Unsupported(diagnostic) => {
                let Diagnostic { message, help, place, .. } = *diagnostic;
                Failure { code, message, hint: help, place, position: None, is_stale_plan: false }
            }
            other => Failure::new(code, other.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Failure {
        Failure::new(CONNECTION_LOST, cause.to_string())
    }
}

impl From<PgWireError> for Failure {
    fn from(cause: PgWireError) -> Failure {
        Failure::new(PROTOCOL_VIOLATION, format!("a message is malformed: {cause}"))
    }
}
