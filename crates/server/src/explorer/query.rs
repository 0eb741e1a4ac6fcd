//! Statements, and their rows as JSON. Every value is text, since JavaScript's numbers would round it.

use std::time::Instant;

use axum::response::Response;
use bitsift_table::{Answer, Cancel, Error, Field, Result, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shared;
use super::reply::{self, Refusal};
use super::versions::Wanted;
use super::work::explain;

const MOST_STATEMENTS: usize = 1000;
const MOST_ROWS: usize = 100_000;
const MOST_ANSWER_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
pub(super) struct Asked {
    statements: Vec<String>,
    /// The most for each statement.
    rows: usize,
    #[serde(flatten)]
    wanted: Wanted,
}

pub(super) fn answer(
    shared: &Shared,
    cancel: Cancel,
    asked: Asked,
) -> std::result::Result<Response, Refusal> {
    if asked.statements.len() > MOST_STATEMENTS || asked.rows > MOST_ROWS {
        return Err(Refusal::bad_request(format!(
            "a request may have at most {MOST_STATEMENTS} statements, and {MOST_ROWS} rows for each"
        )));
    }
    let (database, version) = asked.wanted.open(shared, cancel)?;
    let began = Instant::now();
    let statements: Vec<&str> = asked.statements.iter().map(String::as_str).collect();
    let answers = database.query_together(&statements);
    let mut json = Json::default();
    json.raw(r#"{"results":["#);
    for (sql, answer) in statements.iter().zip(answers) {
        let start = json.0.len();
        if let Err(error) = answer.and_then(|it| write_answer(it, asked.rows, &mut json)) {
            json.0.truncate(start);
            json.value(&json!({ "error": explain(&error, sql, &database) }));
        }
        json.raw(",");
    }
    json.close(r#"],"version":"#);
    json.value(&version);
    json.raw(r#","milliseconds":"#);
    json.value(&(began.elapsed().as_micros() as f64 / 1000.0));
    json.raw("}");
    Ok(reply::of_json(json.0))
}

fn write_answer(answer: Answer, most_rows: usize, json: &mut Json) -> Result<()> {
    let mut answer = answer.with_local_times()?;
    json.raw(r#"{"columns":["#);
    for Field { name, data_type } in answer.fields() {
        json.value(&json!({ "name": name, "type": data_type.to_string() }));
        json.raw(",");
        json.check_size()?;
    }
    json.close(r#"],"rows":["#);
    let (mut left, mut is_cut, mut text) = (most_rows, false, String::new());
    while !is_cut && let Some(batch) = answer.next().transpose()? {
        for row in 0..batch.rows().min(left) {
            json.raw("[");
            for value in batch.row(row) {
                text.clear();
                value.write(&mut text);
                json.value(&(!matches!(value, Value::Null)).then_some(&text));
                json.raw(",");
                json.check_size()?;
            }
            json.close("],");
        }
        (left, is_cut) = (left.saturating_sub(batch.rows()), batch.rows() > left);
    }
    json.close(r#"],"cut":"#);
    json.value(&is_cut);
    json.raw(r#","notices":"#);
    json.value(&answer.notices());
    json.raw("}");
    Ok(())
}

/// Written as the rows come, so that its size is known before it is too large.
#[derive(Default)]
struct Json(Vec<u8>);

impl Json {
    fn raw(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    fn value(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut self.0, value).expect("a vector takes any text or number");
    }

    /// Ends a list in which each member has a comma after it.
    fn close(&mut self, text: &str) {
        self.0.pop_if(|last| *last == b',');
        self.raw(text);
    }

    fn check_size(&self) -> Result<()> {
        if self.0.len() <= MOST_ANSWER_BYTES {
            return Ok(());
        }
        let problem = format!("the page takes at most {} MiB at once", MOST_ANSWER_BYTES >> 20);
        Err(Error::query(problem).with_help("select fewer rows or columns, or export them"))
    }
}
