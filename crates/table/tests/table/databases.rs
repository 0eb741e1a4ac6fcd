//! Several tables: their names, their versions, and statements that write.

use std::fs;
use std::path::Path;

use bitsift_table::{Builder, Cancel, Database, Error, FileFormat, Index, Result};
use tempfile::TempDir;

use crate::{assert_mentions, folder_with, index, rows, types};

const PETS: &str = "name,kind,kg\nTom,1,4.5\nRex,2,30.0\nKit,1,0.5\n";
const KINDS: &str = "kind,sound\n1,meow\n2,woof\n";

/// `pets` is an index, and `kinds` a data file.
fn zoo() -> (TempDir, Database) {
    let folder = folder_with(&[("pets.csv", PETS), ("kinds.csv", KINDS)]);
    let builder = Builder { segment_rows: Some(2), ..Builder::default() };
    builder.build(&[folder.path().join("pets.csv")], folder.path().join("pets.sift")).unwrap();
    let database = Database::open(folder.path()).unwrap();
    (folder, database)
}

/// The rows as CSV, with `/` between them. In `sql`, `@` stands for the `folder`.
fn try_run(database: &mut Database, folder: &Path, sql: &str) -> Result<String> {
    let answer = database.execute(&sql.replace('@', &folder.to_string_lossy()), &|_| {})?;
    let (format, mut text) =
        (FileFormat::Delimited { delimiter: b',', has_header: false }, Vec::new());
    format.write(answer, &mut text)?.unwrap();
    Ok(String::from_utf8(text).unwrap().trim_end().replace('\n', "/"))
}

#[test]
fn a_folder_has_a_table_for_each_stem() {
    let (folder, mut database) = zoo();
    let write = |name: &str, content: &str| fs::write(folder.path().join(name), content).unwrap();
    let mut run = |sql| try_run(&mut database, folder.path(), sql);
    write("broken.parquet", "never read");
    write("pets.csv", "name\nhidden by the index\n");
    let sql = "SELECT sound, count(*) FROM Pets JOIN kinds USING (kind) GROUP BY ALL ORDER BY ALL";
    assert_eq!(run(sql).unwrap(), "meow,2/woof,1");
    assert_eq!(run("SHOW TABLES").unwrap(), "broken/kinds/pets");
    assert_mentions(
        run("FROM pest").unwrap_err(),
        &["no table pest", "mean pets?", "broken, kinds"],
    );

    write("kinds.csv", "kind,sound\n1,purr\n2,woof\n");
    assert_eq!(run("SELECT min(sound) FROM kinds").unwrap(), "purr");
    write("kinds.tsv", "kind\n3\n");
    assert_mentions(run("FROM kinds").unwrap_err(), &["kinds.csv", "kinds.tsv", "both"]);
    assert_eq!(run("SELECT kinds.kind FROM '@/kinds.tsv'").unwrap(), "3");
}

#[test]
fn t_is_all_data_files_or_else_the_one_index() {
    let folder = folder_with(&[("a.csv", "n\n1\n"), ("t.csv", "n\n2\n"), ("more/c.csv", "n\n4\n")]);
    let mut database = Database::open(folder.path()).unwrap();
    let mut run = |sql| try_run(&mut database, folder.path(), sql);
    assert_eq!(run("SELECT sum(n) FROM t").unwrap(), "7");
    assert_eq!(run("SELECT sum(n) FROM '@/*.csv'").unwrap(), "3");
    assert_eq!(run("SELECT n FROM a WHERE n + 3 IN (FROM '@/*/c.*')").unwrap(), "1");
    assert_mentions(run("FROM '@/*.tsv'").unwrap_err(), &["no file matches"]);
    assert_mentions(&database.query("FROM t").unwrap().notices()[0], &["t is all", "t.csv"]);

    let indexes = tempfile::tempdir().unwrap();
    let build = |name| Builder::default().build(&[folder.path()], indexes.path().join(name));
    let mut database = Database::open(indexes.path()).unwrap();
    let mut count = || try_run(&mut database, indexes.path(), "SELECT count(*) FROM t");
    build("one.sift").unwrap();
    assert_eq!(count().unwrap(), "3");
    build("two.sift").unwrap();
    assert_mentions(count().unwrap_err(), &["no table t", "one, two"]);
}

#[test]
fn named_tables_hide_those_of_the_source() {
    let (folder, database) = zoo();
    let database = database.with_index("KINDS", index("kind\n9\n")).unwrap();
    let mut database = database.with_table("old", folder.path().join("kinds.csv")).unwrap();
    let sql = "SELECT max(kinds.kind), max(old.kind) FROM kinds, old";
    assert_eq!(try_run(&mut database, folder.path(), sql).unwrap(), "9,2");
    assert_mentions(
        database.clone().with_table("Old", folder.path()).unwrap_err(),
        &["two tables"],
    );
    assert_mentions(database.with_table("x", "missing.csv").unwrap_err(), &["missing.csv"]);
}

#[test]
fn changes_read_other_tables_and_their_own_earlier_version() {
    let (folder, mut database) = zoo();
    let mut run = |sql| try_run(&mut database, folder.path(), sql);
    for (change, count, after) in [
        ("DELETE FROM pets WHERE name = 'Tom'", "1", "Rex,2,30.0/Kit,1,0.5"),
        (
            "INSERT INTO pets (kg, name) VALUES (0.25, 'Zip')",
            "1",
            "Rex,2,30.00/Kit,1,0.50/Zip,,0.25",
        ),
        (
            "UPDATE pets SET name = sound FROM kinds k WHERE k.kind = pets.kind AND kg > 1",
            "1",
            "Kit,1,0.50/Zip,,0.25/woof,2,30.00",
        ),
        (
            "INSERT INTO '@/pets.sift' FROM pets WHERE kind = 1",
            "1",
            "Kit,1,0.50/Zip,,0.25/woof,2,30.00/Kit,1,0.50",
        ),
        ("DELETE FROM pets WHERE kind IN (SELECT kind FROM kinds)", "3", "Zip,,0.25"),
        ("INSERT INTO pets FROM pets WHERE false", "0", "Zip,,0.25"),
    ] {
        assert_eq!(
            (&*run(change).unwrap(), &*run("FROM pets").unwrap()),
            (count, after),
            "{change}"
        );
    }
    assert_mentions(run("INSERT INTO pets (kind) VALUES ('1'), ('x')").unwrap_err(), &["'x'"]);
    assert_eq!(run("SELECT count(*) FROM pets").unwrap(), "1");
    assert_mentions(run("DELETE FROM kinds").unwrap_err(), &["data file", "kinds"]);
}

#[test]
fn a_call_that_reads_writes_nothing() {
    let (folder, database) = zoo();
    let copy = format!("COPY pets TO '{}'", folder.path().join("new.csv").display());
    for (sql, name) in
        [("DELETE FROM pets", "DELETE"), (&copy, "COPY"), ("SET TimeZone = 'UTC'", "SET")]
    {
        assert_mentions(database.query(sql).unwrap_err(), &["only reads", name]);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    assert_eq!(Index::open(folder.path().join("pets.sift")).unwrap().rows(), 3);
}

#[test]
fn copy_writes_each_format_whole_or_not_at_all() {
    let ((folder, mut database), out) = (zoo(), tempfile::tempdir().unwrap());
    let mut run = |sql: &str| try_run(&mut database, out.path(), sql);
    let pets = run("FROM pets").unwrap();
    for name in ["a.csv", "a.tsv", "a.jsonl", "a.parquet", "a.sift"] {
        assert_eq!(run(&format!("COPY pets TO '@/{name}'")).unwrap(), "3");
        assert_eq!(run(&format!("FROM '@/{name}'")).unwrap(), pets, "{name}");
        assert_mentions(
            run(&format!("COPY kinds TO '@/{name}'")).unwrap_err(),
            &["already exists"],
        );
    }
    run("COPY (SELECT name, kg FROM pets LIMIT 1) TO '@/b' (FORMAT csv, DELIMITER '.', HEADER false)")
        .unwrap();
    assert_eq!(fs::read_to_string(out.path().join("b")).unwrap(), "Tom.\"4.5\"\n");
    for (sql, problem) in [
        ("COPY (SELECT name::INT FROM pets) TO '@/c.csv'", "'Tom'"),
        ("COPY pets TO '@/c.xls'", "xls"),
        ("COPY pets TO '@/c' (FORMAT avro)", "avro"),
        ("COPY pets TO '@/c.parquet' (DELIMITER ';')", "DELIMITER"),
        ("COPY pets TO '@/a.sift/c.csv'", "into an index"),
        ("COPY (SELECT INTERVAL 1 DAY AS wait) TO '@/c.sift'", "wait"),
    ] {
        assert_mentions(run(sql).unwrap_err(), &[problem]);
    }
    assert_eq!(fs::read_dir(out.path()).unwrap().count(), 6);

    let mut database = database.with_replace(true);
    assert_eq!(try_run(&mut database, out.path(), "COPY kinds TO '@/a.csv'").unwrap(), "2");
    assert_eq!(fs::read_to_string(out.path().join("a.csv")).unwrap(), KINDS);
    let own = try_run(&mut database, folder.path(), "COPY (FROM kinds LIMIT 1) TO '@/kinds.csv'");
    assert_mentions(own.unwrap_err(), &["a table that it reads"]);
}

#[test]
fn a_result_becomes_an_index_that_takes_appends() {
    let folder = folder_with(&[("more.csv", "n,n_1\n3,4\n")]);
    let sql =
        "SELECT 1 AS n, 2 AS n, ['a', 'b'] AS tags, DATE '2024-02-29' AS day, NULL::TEXT AS blank";
    let (answer, path) = (Database::default().query(sql).unwrap(), folder.path().join("r.sift"));
    let built = Builder::default().build_from(answer, &Default::default(), &path).unwrap();
    assert_eq!(types(&built), ["bigint", "bigint", "text[]", "date", "text"]);
    assert_eq!(built.count("list_contains(tags, 'b') AND n_1 = 2").unwrap(), 1);
    let more = [folder.path().join("more.csv")];
    let appended = Builder::default().append(&more, path, bitsift_table::Repeats::Refuse).unwrap();
    assert_eq!(rows(&appended.index, "SELECT sum(n), sum(n_1) FROM r"), ["4|6"]);
}

#[test]
fn a_time_zone_holds_until_the_next_one() {
    let (folder, _) = zoo();
    let mut index = Index::open(folder.path().join("pets.sift")).unwrap();
    let sql = "SELECT hour(TIMESTAMPTZ '2024-01-01 00:00:00Z')";
    index.execute("SET TimeZone = 'Asia/Tokyo'", &|| {}).unwrap();
    index.execute("DELETE FROM t WHERE kind = 2", &|| {}).unwrap();
    assert_mentions(index.execute("SET TimeZone = 'Mars'", &|| {}).unwrap_err(), &["Mars"]);
    assert_eq!((rows(&index, sql), index.rows()), (vec!["9".into()], 2));
}

#[test]
fn a_cancelled_change_leaves_the_index_as_it_was() {
    let ((folder, database), cancel) = (zoo(), Cancel::default());
    let mut database = database.with_cancel(cancel.clone());
    cancel.cancel();
    let stopped = database.execute("DELETE FROM pets WHERE kind = 1", &|_| {});
    assert!(matches!(stopped, Err(Error::Interrupted)), "{stopped:?}");
    assert_eq!(Index::open(folder.path().join("pets.sift")).unwrap().rows(), 3);
}
