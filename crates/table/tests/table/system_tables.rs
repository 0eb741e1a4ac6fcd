//! `information_schema` and `pg_catalog`. Real clients ask for them in `tests/serve`, beside PostgreSQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bitsift_table::{Builder, Database, Result, Script, Value};
use tempfile::TempDir;

use crate::{assert_mentions, folder_with};

const FILES: &[(&str, &str)] = &[
    ("pets.csv", "name,kg\nTom,4.5\n"),
    ("It's \"Odd\".csv", "A b,order\n1,2025-03-04\n"),
    ("requests.jsonl", "{\"http\": {\"status\": 200}}\n"),
];

/// With the number of data files that it has read.
fn open() -> (TempDir, Database, Arc<AtomicUsize>) {
    let (folder, read) = (folder_with(FILES), Arc::new(AtomicUsize::new(0)));
    let counter = read.clone();
    let database = Database::open(folder.path()).unwrap().with_reader(move |read| {
        counter.fetch_add(1, Ordering::Relaxed);
        read(Builder::default())
    });
    (folder, database, read)
}

/// The rows, with `|` between values and `/` between rows.
fn try_ask(database: &Database, sql: &str) -> Result<String> {
    let print = |it: Value| if it == Value::Null { "NULL".into() } else { it.to_string() };
    let mut rows = Vec::new();
    for batch in database.query(sql)? {
        let batch = batch?;
        rows.extend((0..batch.rows()).map(|at| Vec::from_iter(batch.row(at).map(print)).join("|")));
    }
    Ok(rows.join("/"))
}

#[track_caller]
fn ask(database: &Database, sql: &str) -> String {
    try_ask(database, sql).unwrap()
}

#[test]
fn tables_are_listed_without_reading_them() {
    let (_folder, database, read) = open();
    let sql = "SELECT table_schema, table_name FROM information_schema.tables";
    assert_eq!(ask(&database, sql), "public|It's \"Odd\"/public|pets/public|requests");
    let sql = "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'public'::regnamespace";
    assert_eq!(ask(&database, sql), "\"It's \"\"Odd\"\"\"/pets/requests");
    let sql = "SELECT bool_and(oid::regclass::text::regclass = oid) FROM pg_class";
    assert_eq!(ask(&database, sql), "true");
    assert_eq!(read.load(Ordering::Relaxed), 0);
}

#[test]
fn only_the_tables_that_are_asked_about_are_read() {
    for sql in [
        "SELECT column_name FROM information_schema.columns WHERE table_name = 'pets'",
        "SELECT column_name FROM information_schema.columns WHERE quote_ident(table_name) LIKE 'p%'",
        "SELECT attname FROM pg_attribute WHERE attrelid = 'public.pets'::regclass",
        "SELECT attname FROM pg_class c LEFT JOIN pg_attribute a ON c.oid = a.attrelid
            WHERE relname IN ('pets') ORDER BY attnum",
    ] {
        let (_folder, database, read) = open();
        assert_eq!((ask(&database, sql), read.load(Ordering::Relaxed)), ("name/kg".into(), 1));
    }
}

/// A subquery with a `LIMIT` is filled whatever stands above it.
#[test]
fn leaving_tables_out_changes_no_answer() {
    let (_folder, database, _) = open();
    let conditions = [
        "true",
        "c.relname = 'pets'",
        "c.relname <> 'pets'",
        "c.relname IS NULL",
        "a.attrelid IS NULL",
        "a.attrelid = 'pets'::regclass",
        "(a.attrelid IS NULL AND c.relname = 'pets' OR c.relname = 'requests')",
    ];
    for join in ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"] {
        for (on, filter) in conditions.iter().flat_map(|on| conditions.map(|it| (on, it))) {
            let [narrowed, whole] =
                ["pg_attribute", "(FROM pg_attribute LIMIT 100000)"].map(|rows| {
                    let from = format!("pg_class c {join} {rows} a ON c.oid = a.attrelid AND {on}");
                    ask(
                        &database,
                        &format!("SELECT count(*), count(attnum) FROM {from} WHERE {filter}"),
                    )
                });
            assert_eq!(narrowed, whole, "{join} ON {on} WHERE {filter}");
        }
    }
}

#[test]
fn neither_fields_nor_an_unreadable_file_have_columns() {
    let (folder, database, _) = open();
    std::fs::write(folder.path().join("broken.parquet"), "no").unwrap();
    let sql = "SELECT column_name, data_type FROM information_schema.columns";
    let columns = "A b|bigint/order|date/name|text/kg|numeric/http|text";
    assert_eq!(ask(&database, sql), columns);
    assert_mentions(database.query(sql).unwrap().notices().join(""), &["columns of broken"]);
}

#[test]
fn an_oid_outlasts_other_tables() {
    let (folder, database, _) = open();
    let before = ask(&database, "SELECT 'pets'::regclass::oid");
    std::fs::write(folder.path().join("apes.csv"), "a\n1\n").unwrap();
    std::fs::remove_file(folder.path().join("requests.jsonl")).unwrap();
    assert_eq!(ask(&database, "SELECT oid FROM pg_class WHERE relname = 'pets'"), before);
}

#[test]
fn a_name_may_have_a_schema_and_the_users_come_first() {
    let (folder, mut database, _) = open();
    database.set_variable("database", "zoo");
    std::fs::write(
        folder.path().join("pg_am.csv"),
        "public\n\"{\"\"pg_am\"\": {\"\"a\"\": 1}}\"\n",
    )
    .unwrap();
    let sql = "SELECT public.pets.kg, zoo.public.pets.name, public.pets.* FROM zoo.public.pets";
    assert_eq!(ask(&database, sql), "4.5|Tom|Tom|4.5");
    assert_eq!(ask(&database, "WITH pets AS (SELECT 1) FROM public.pets"), "Tom|4.5");
    assert_eq!(ask(&database, "SELECT public.pg_am.a FROM pg_am"), "1");
    assert_eq!(ask(&database, "SELECT amname FROM pg_catalog.pg_am"), "bitsift");
    for (sql, words) in [
        ("FROM farm.public.pets", &["no database farm", "zoo"][..]),
        ("FROM pg_catalog.pets", &["no table pg_catalog.pets"]),
        ("FROM public.pg_class", &["no table pg_class"]),
        ("DELETE FROM pg_catalog.pg_class", &["system table"]),
        ("SELECT 'cats'::regclass", &["no table cats"]),
        ("SELECT current_setting('colour')", &["no setting colour"]),
        ("SELECT '{1,}'::int[]", &["is no list"]),
        ("SELECT '{{1}}'::int[]", &["is no list"]),
        ("SELECT to_char(now(), 'Month')", &["'Month' of to_char"]),
        ("SELECT unnest([1]), unnest([2]), count(*)", &["several lists"]),
    ] {
        assert_mentions(try_ask(&database, sql).unwrap_err(), words);
    }
}

#[test]
fn every_system_table_has_the_columns_that_are_listed_for_it() {
    let database = Database::default();
    for table in ask(&database, "SELECT oid::regclass FROM pg_class").split('/') {
        let listed =
            format!("SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass");
        let described = format!("SELECT column_name FROM (DESCRIBE FROM {table})");
        assert_eq!(ask(&database, &listed), ask(&database, &described));
    }
}

#[test]
fn variables_are_settings() {
    let mut database = Database::default();
    assert_eq!(ask(&database, "SELECT user, current_setting('TimeZone')"), "bitsift|UTC");
    database.set_variable("session_authorization", "ann");
    database.set_variable("Server_Version", "16.0");
    let sql = "SELECT current_user, version()[:24], setting FROM pg_settings WHERE name = 'server_version'";
    assert_eq!(ask(&database, sql), "ann|PostgreSQL 16.0 (bitsift|16.0");
}

#[test]
fn an_escaped_quote_ends_no_text() {
    let statements = Script::default().push("SELECT E'a\\';''\\';', date'b\\'; SELECT 2;");
    assert_eq!(statements, ["SELECT E'a\\';''\\';', date'b\\'", "SELECT 2"]);
}
