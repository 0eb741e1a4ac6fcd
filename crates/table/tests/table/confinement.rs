//! Statements that may reach only their tables.

use bitsift_table::{Builder, Database, Error, Result};

use crate::folder_with;

/// Each has a `PATH`.
const REACHING: [&str; 21] = [
    "FROM 'PATH'",
    "FROM read_csv('PATH')",
    "FROM read_parquet('PATH')",
    "FROM read_json('PATH')",
    "FROM read_xlsx('PATH')",
    "DESCRIBE FROM 'PATH'",
    "SUMMARIZE FROM 'PATH'",
    "EXPLAIN FROM 'PATH'",
    "FROM pets WHERE id IN (FROM 'PATH')",
    "FROM pets WHERE id NOT IN (SELECT * FROM 'PATH')",
    "FROM pets WHERE EXISTS (FROM pets a JOIN (FROM 'PATH') b ON true)",
    "WITH a AS (FROM 'PATH') SELECT (SELECT count(*) FROM a)",
    "FROM pets UNION ALL FROM 'PATH'",
    "PIVOT (FROM 'PATH') ON id USING count(*)",
    "INSERT INTO pets FROM 'PATH'",
    "INSERT INTO 'PATH' VALUES (1)",
    "DELETE FROM 'PATH'",
    "DELETE FROM pets WHERE id IN (FROM 'PATH')",
    "UPDATE 'PATH' SET id = 1",
    "COPY pets TO 'PATH'",
    "COPY pets FROM 'PATH'",
];

fn first_value(database: &Database, sql: &str) -> Result<String> {
    Ok(database.query(sql)?.next().unwrap()?.value(0, 0).to_string())
}

#[test]
fn no_statement_reaches_a_path_or_learns_whether_it_exists() {
    let outside = folder_with(&[("a.csv", "id\n1\n"), ("a.txt", "1\n")]);
    let (served, csv) = (tempfile::tempdir().unwrap(), [outside.path().join("a.csv")]);
    Builder::default().build(&csv, outside.path().join("a.sift")).unwrap();
    let index = Builder::default().build(&csv, served.path().join("pets.sift")).unwrap().index;
    let mut index = index.with_paths(false);
    let mut database = Database::open(served.path()).unwrap().with_paths(false);

    let names = ["a.csv", "a.txt", "a.sift", "*.csv", "", "missing.csv", "missing.txt"];
    let mut paths = names.map(|it| outside.path().join(it).display().to_string()).to_vec();
    paths.extend(["-".into(), "http://127.0.0.1/a.csv".into()]);
    for statement in REACHING {
        let mut messages = Vec::new();
        for path in &paths {
            let sql = statement.replace("PATH", path);
            for result in [database.execute(&sql, &|_| {}), index.execute(&sql, &|| {})] {
                let Err(Error::Forbidden(message)) = result else { panic!("{sql}: {result:?}") };
                messages.push(message.split('\'').next().unwrap().to_owned());
            }
        }
        messages.dedup();
        assert_eq!(messages.len(), 1, "{messages:?}");
    }
    assert_eq!(outside.path().read_dir().unwrap().count(), 3);
    let condition = format!("id IN (FROM '{}')", paths[1]);
    assert!(matches!(index.count(&condition), Err(Error::Forbidden(_))));
    assert!(matches!(
        Database::from(index.clone())
            .share(&format!("SELECT count(*) FROM t WHERE {condition}"), &[])
            .map(drop),
        Err(Error::Forbidden(_))
    ));
    assert_eq!(index.with_paths(true).count(&condition).unwrap(), 1);

    database.execute("INSERT INTO pets VALUES (2)", &|_| {}).unwrap();
    let sql = "SELECT count(*) FROM 'pets' WHERE id IN (FROM 'pets')";
    assert_eq!(first_value(&database, sql).unwrap(), "2");
}

#[test]
fn t_holds_nothing_but_listed_tables() {
    let sum = |files: &[(&str, &str)]| {
        let folder = folder_with(files);
        let database = Database::open(folder.path()).unwrap();
        // What this leaves in the cache must not get out either.
        first_value(&database, "SELECT sum(n) FROM t").unwrap();
        first_value(&database.with_paths(false), "SELECT sum(n) FROM t")
    };
    let (a, b) = (("a.csv", "n\n1\n"), ("b.csv", "n\n2\n"));
    assert_eq!(sum(&[a, b, ("notes", "n\n4\n")]).unwrap(), "3");
    assert_eq!(sum(&[a, ("t.csv", "n\n4\n"), ("below/b.csv", b.1)]).unwrap(), "4");
    assert!(matches!(sum(&[a, ("below/b.csv", b.1)]), Err(Error::Forbidden(_))));
    assert!(matches!(sum(&[("a.csv", ""), ("notes", b.1)]), Err(Error::Forbidden(_))));
    assert_eq!(
        sum(&[("notes", b.1)]).unwrap_err().to_string(),
        "there is no table t; there are no tables"
    );
}
