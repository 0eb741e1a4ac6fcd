//! `query` on several tables, and into files and indexes.

use std::fs;

use crate::{Folder, stderr, stdout};

const JOIN: &str = "SELECT name, sound FROM pets JOIN kinds USING (kind) ORDER BY name";
const JOINED: &str = "name,sound\nRex,woof\nTom,meow\n";

/// Has `pets.csv`, and a folder `zoo` with its index and `kinds.csv`.
fn zoo() -> Folder {
    let folder = Folder::with("pets.csv", "name,kind,kg\nTom,1,4.5\nRex,2,30.0\n");
    fs::create_dir(folder.path().join("zoo")).unwrap();
    fs::write(folder.path().join("zoo/kinds.csv"), "kind,sound\n1,meow\n2,woof\n").unwrap();
    folder.run(&["index", "pets.csv", "-o", "zoo/pets.sift"]).success();
    folder
}

#[test]
fn tables_come_from_a_folder_from_names_and_from_paths() {
    let (folder, kinds) = (zoo(), "--table=kinds=zoo/kinds.csv");
    let by_path = JOIN.replace("pets", "'zoo/pets.sift'").replace("kinds", "'zoo/*.csv'");
    for arguments in [
        &["query", "zoo", JOIN][..],
        &["query", "zoo/pets.sift", JOIN, kinds, "--delimiter=,"],
        &["query", kinds, "--table", "pets=pets.csv", JOIN],
        &["query", &by_path],
    ] {
        assert_eq!(stdout(folder.run(arguments)), JOINED, "{arguments:?}");
    }
    let piped = folder.piped(
        &["query", "zoo", "--table=kinds=-", &format!("{JOIN}; {JOIN}")],
        "kind,sound\n2,grr\n",
    );
    assert_eq!(stdout(piped), "name,sound\nRex,grr\n".repeat(2));
    let nulls = folder.run(&["query", "SELECT count(name) FROM 'pets.csv'", "--null=Tom"]);
    assert_eq!(stdout(nulls), "count(name)\n1\n");
    assert!(stderr(folder.run(&["query", "my pets.csv"]).code(1)).contains("cannot open"));
    folder.run(&["query", "zoo", JOIN, "--table=kinds"]).code(2);
}

#[test]
fn a_result_becomes_an_index() {
    let folder = zoo();
    let index = |sql: &str, more: &[&str]| {
        folder.run(&[&["query", "zoo", sql, "-o", "zoo/both.sift"], more].concat())
    };
    index(&format!("{JOIN}; {JOIN}"), &[]).code(1);
    index(&format!("SET TimeZone = 'UTC'; {JOIN}"), &[]).success().stdout("");
    assert_eq!(stdout(folder.run(&["query", "zoo", "FROM both"])), JOINED);
    assert!(stderr(index("FROM kinds", &[]).code(1)).contains("--force"));
    index("FROM both LIMIT 1", &["--force"]).success();
    folder.run(&["count", "zoo/both.sift"]).stdout("1\n");
    folder.run(&["query", "zoo", JOIN, "-o", "zoo/both.csv"]).code(2);
}

#[test]
fn a_script_keeps_its_time_zone_and_times_each_statement() {
    let script =
        "SET TimeZone = 'Asia/Tokyo';\nSELECT hour(TIMESTAMPTZ '2024-01-01 00:00:00Z') AS h;";
    let run = zoo().piped(&["query", "--format=csv", "--timer"], script).stdout("h\n9\n");
    assert_eq!(stderr(run).matches("time: ").count(), 2);
}

#[test]
fn an_update_that_widens_a_column_reads_a_pipe_of_keys_once() {
    let update =
        "UPDATE pets SET kg = kg + 0.25 WHERE kind IN (FROM '-'); SELECT sum(kg) AS s FROM pets";
    assert_eq!(stdout(zoo().piped(&["query", "zoo", update], "2\n")), "1\ns\n34.75\n");
}

#[test]
fn copy_replaces_a_file_only_by_force() {
    let (folder, copy) = (zoo(), format!("COPY ({JOIN}) TO 'pets.csv'"));
    assert!(stderr(folder.run(&["query", "zoo", &copy]).code(1)).contains("--force"));
    folder.run(&["query", "zoo", &copy, "--force"]).stdout("2\n");
    assert_eq!(fs::read_to_string(folder.path().join("pets.csv")).unwrap(), JOINED);
}

#[cfg(unix)]
#[test]
fn outputs_are_no_more_readable_than_any_table_that_was_read() {
    use std::os::unix::fs::PermissionsExt;

    let folder = zoo();
    let mode =
        |name: &str| folder.path().join(name).metadata().unwrap().permissions().mode() & 0o77;
    fs::set_permissions(folder.path().join("zoo/kinds.csv"), PermissionsExt::from_mode(0o600))
        .unwrap();
    for (at, sql) in [JOIN, "FROM pets, 'zoo/k*.csv'", "FROM pets"].into_iter().enumerate() {
        let [file, index, copy] = ["csv", "sift", "tsv"].map(|ending| format!("{at}.{ending}"));
        folder.run(&["query", "zoo", sql, "-o", &file]).success();
        folder.run(&["query", "zoo", sql, "-o", &index]).success();
        folder.run(&["query", "zoo", &format!("COPY ({sql}) TO '{copy}'")]).success();
        let expected = if sql == "FROM pets" { mode("pets.csv") } else { 0 };
        assert_eq!([file, index + "/manifest", copy].map(|it| mode(&it)), [expected; 3], "{sql}");
    }
}
