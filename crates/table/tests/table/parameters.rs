//! Placeholders: their values against the same constants, and the types that their places ask for.

use bitsift_table::{DataType, Database, Effect, Error, Fault, Parameter};

fn database() -> (tempfile::TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    let rows = "n,price,name,day,at\n1,1.50,a,2025-01-01,2025-01-01 10:00:00\n2,2.25,it's,2025-02-01,2025-02-01 11:30:00\n3,,c,,\n";
    std::fs::write(folder.path().join("sales.csv"), rows).unwrap();
    let database = Database::open(folder.path()).unwrap();
    (folder, database)
}

fn rows(database: &Database, sql: &str, parameters: &[Parameter]) -> Vec<String> {
    let batches = database.query_with(sql, parameters).unwrap().map(Result::unwrap);
    let lines = |batch: bitsift_table::Batch| {
        Vec::from_iter((0..batch.rows).map(|row| format!("{:?}", Vec::from_iter(batch.row(row)))))
    };
    batches.flat_map(lines).collect()
}

#[test]
fn a_parameter_is_the_constant_that_it_stands_for() {
    let (_folder, database) = database();
    let ids = |ids: Vec<Parameter>| Parameter::list(ids, DataType::BigInt);
    let cases = [
        ("name = $1", "it's".into(), "'it''s'"),
        ("name = $1", "' OR true --".into(), "''' OR true --'"),
        ("day < $1", "2025-01-15".into(), "'2025-01-15'"),
        ("n >= $1", Parameter::spelled("1.5", DataType::BigInt), "1.5"),
        ("n < $1", Parameter::spelled("1e300", DataType::BigInt), "1e300"),
        ("price = $1", Parameter::spelled("225e-2", DataType::exact(0)), "2.25"),
        ("n <> $1", Parameter::null(DataType::BigInt), "NULL"),
        ("n = ANY($1)", ids(vec![1.into(), 3.into()]), "[1, 3]"),
        ("n <> ALL($1)", ids(vec![1.into(), Parameter::null(DataType::BigInt)]), "[1, NULL]"),
        ("n <> ALL($1)", ids(Vec::new()), "SELECT 1 WHERE false"),
    ];
    for (condition, parameter, constant) in cases {
        let sql = format!("SELECT n, {condition} FROM sales");
        let expected = rows(&database, &sql.replace("$1", constant), &[]);
        assert_eq!(rows(&database, &sql, &[parameter]), expected, "{condition} with {constant}");
    }
}

#[test]
fn a_placeholder_takes_the_type_that_its_place_asks_for() {
    let (_folder, database) = database();
    let cases = [
        (
            "FROM sales WHERE name = $1 AND $2 < n AND day BETWEEN $3 AND $4",
            "text bigint date date",
        ),
        ("FROM sales WHERE ($1 IS NULL OR n = $1) AND $2 LIMIT $3", "bigint boolean bigint"),
        (
            "FROM sales WHERE n IN ($1, $2) OR n = ANY($3) OR name = ANY($4)",
            "bigint bigint bigint[] text[]",
        ),
        (
            "FROM sales WHERE (n, name) = ($1, $2) AND $3 IN (SELECT day FROM sales)",
            "bigint text timestamp",
        ),
        (
            "SELECT $1::timestamptz, \"at\" + $2, substr(name, $3), n || $4 FROM sales",
            "timestamptz interval bigint text",
        ),
        (
            "SELECT date_trunc($1, \"at\"), quantile_cont(n, $2) FROM sales GROUP BY 1",
            "text double",
        ),
        ("SELECT coalesce(n, $1), CASE WHEN n > 1 THEN $2 ELSE day END FROM sales", "bigint date"),
        (
            "SELECT abs($1) FROM sales WHERE \"at\" > $2 - INTERVAL 1 DAY",
            "decimal(38,1) timestamptz",
        ),
        ("FROM generate_series($1, $2)", "bigint bigint"),
        ("INSERT INTO sales (day, n) VALUES ($1, $2)", "date bigint"),
        ("UPDATE sales SET n = $2 WHERE name = $1", "text bigint"),
    ];
    for (sql, expected) in cases {
        let types = database.describe(sql, &[]).expect(sql).parameters;
        assert_eq!(
            Vec::from_iter(types.iter().map(|it| it.to_string())).join(" "),
            expected,
            "{sql}"
        );
    }
}

#[test]
fn a_description_has_the_columns_that_the_statement_then_gives() {
    let (_folder, database) = database();
    let sql = "SELECT $1, n + $1, $2 FROM sales";
    let Effect::Rows(fields) =
        database.describe(sql, &[None, Some(DataType::Double)]).unwrap().effect
    else {
        panic!("it has rows")
    };
    assert_eq!(database.query_with(sql, &[1.into(), 0.5.into()]).unwrap().fields(), fields);
}

#[test]
fn a_wrong_statement_is_described_as_wrong_however_deep_it_is() {
    let (_folder, database) = database();
    let fault = |error| if let Error::Query(it) = error { it.fault } else { None };
    let sum: String = (1..200).map(|number| format!(" + ${number}")).collect();
    let error = database.describe(&format!("SELECT nothing{sum} FROM sales"), &[]).unwrap_err();
    assert_eq!(fault(error), Some(Fault::UnknownColumn));
    let error = database.query_with("SELECT $2", &[1.into()]).unwrap_err();
    assert_eq!(fault(error), Some(Fault::UnknownParameter));
}

#[test]
fn many_uses_of_a_long_parameter_are_refused() {
    let (sql, long) = (format!("SELECT {}1", "$1, ".repeat(3000)), "x".repeat(2 << 20));
    let error = Database::default().query_with(&sql, &[long.as_str().into()]).unwrap_err();
    assert!(error.to_string().contains("over 128 MiB"), "{error}");
}
