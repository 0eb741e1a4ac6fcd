//! Appends that resume while logs are copied, rotated and written to.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bitsift_table::{Appended, Builder, Index, Repeats, Result};
use tempfile::TempDir;

use crate::{assert_mentions, folder_with, rows};

/// A folder `logs`, and the index of its first file.
struct Job(TempDir);

impl Job {
    fn new(name: &str, content: &str) -> Job {
        let job = Job(folder_with(&[(&*format!("logs/{name}"), content)]));
        Builder::default().build(&[job.at(name)], job.index()).unwrap();
        job
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join("logs").join(name)
    }

    fn index(&self) -> PathBuf {
        self.0.path().join("t.sift")
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.at(name), content).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.at(from), self.at(to)).unwrap();
    }

    fn append(&self, names: &[&str], repeats: Repeats) -> Result<Appended> {
        let files = Vec::from_iter(names.iter().map(|it| self.at(it)));
        Builder::default().append(&files, self.index(), repeats)
    }

    /// The number of rows that the whole folder adds.
    fn resume(&self) -> u64 {
        self.append(&[""], Repeats::Resume).unwrap().rows
    }

    /// All rows, after the whole folder has replaced some.
    fn resume_by_key(&self) -> Vec<String> {
        Builder::default().upsert(&[self.at("")], self.index(), &["id"], Repeats::Resume).unwrap();
        self.query("FROM t ORDER BY id")
    }

    fn delete(&self, id: u64) {
        let sql = format!("DELETE FROM t WHERE id = {id}");
        Index::open(self.index()).unwrap().execute(&sql, &|| {}).unwrap();
    }

    fn query(&self, sql: &str) -> Vec<String> {
        rows(&Index::open(self.index()).unwrap(), sql)
    }

    #[track_caller]
    fn assert_has_each_once(&self, count: u64) {
        let found = self.query("SELECT count(*), count(DISTINCT id) FROM t");
        assert_eq!(found, [format!("{count}|{count}")]);
    }
}

fn lines(ids: Range<u64>) -> String {
    ids.map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

fn states(rows: &[(u64, &str)]) -> String {
    rows.iter().map(|(id, state)| format!("{{\"id\":{id},\"s\":\"{state}\"}}\n")).collect()
}

fn request(bytes: &str) -> String {
    format!("10.0.0.1 - - [01/Jan/2027:10:00:00 +0000] \"GET / HTTP/1.1\" 200 {bytes}")
}

#[test]
fn the_order_of_a_log_and_its_copy_does_not_matter() {
    for (first, copy, live) in [(5, 8, 9), (5, 100, 300), (200, 100, 300), (300, 100, 300)] {
        for names in [["a.log", "a.log.1"], ["a.log.1", "a.log"]] {
            let job = Job::new("a.log", &lines(0..first));
            job.write("a.log.1", &lines(0..copy));
            job.write("a.log", &lines(0..live));
            assert_eq!(job.append(&names, Repeats::Resume).unwrap().rows, live - first);
            job.write("a.log", &lines(live..live + 2));
            assert_eq!([job.resume(), job.resume()], [2, 0]);
            job.assert_has_each_once(live + 2);
        }
    }
}

#[test]
fn cumulative_exports_are_taken_once_or_refused() {
    let job = Job::new("other.jsonl", &lines(1000..1001));
    let export = |rows| format!("id\n{}", String::from_iter((0..rows).map(|it| format!("{it}\n"))));
    job.write("apr.csv", &export(90));
    job.write("mar.csv", &export(50));
    let refusal = job.append(&["apr.csv", "mar.csv"], Repeats::Refuse).unwrap_err();
    assert_mentions(refusal, &["mar.csv: its rows were already taken in", "apr.csv"]);
    assert_eq!(job.resume(), 90);
    job.assert_has_each_once(91);
}

#[test]
fn a_shorter_copy_of_a_file_that_is_gone_is_never_doubled() {
    for copy in 1..40 {
        let job = Job::new("a.log", &lines(0..40));
        job.write("a.log.1", &lines(0..copy));
        job.write("a.log", "");
        match job.append(&[""], Repeats::Resume) {
            Ok(_) => assert!(matches!(copy, 1..=8 | 16 | 32..)),
            Err(refusal) => {
                assert!(matches!(copy, 9..=15 | 17..=31));
                assert_mentions(refusal, &["a.log.1: it begins as", "40 rows"]);
            }
        }
        job.assert_has_each_once(40);
    }
}

#[test]
fn files_that_only_start_alike_are_taken_whole() {
    for (shared, own) in [(1, 1), (2, 1), (7, 1), (3, 30), (20, 15)] {
        let job = Job::new("a.log", &lines(0..100));
        job.write("b.log", &(lines(0..shared) + &lines(500..500 + own)));
        assert_eq!(job.append(&["b.log"], Repeats::Resume).unwrap().rows, shared + own);
    }
    // Only the longer file can show that these part after the last mark.
    for repeats in [Repeats::Refuse, Repeats::Resume] {
        let job = Job::new("first.log", &lines(900..901));
        job.write("a.log", &lines(0..100));
        job.write("b.log", &(lines(0..40) + &lines(500..501)));
        assert_eq!(job.append(&["a.log", "b.log"], repeats).unwrap().rows, 141);
    }
}

#[test]
fn a_rotation_undoes_no_update_and_no_erasure() {
    let first = states(&[(1, "new"), (2, "new")]);
    for rotated in ["c.log.1", "c.log-20270101", "before.log"] {
        for late in [None, Some(first.clone() + &states(&[(1, "paid")]))] {
            let job = Job::new("c.log", &first);
            job.delete(2);
            late.iter().for_each(|content| job.write("c.log", content));
            job.rename("c.log", rotated);
            job.write("c.log", &states(&[(1, "shipped")]));
            assert_eq!([job.resume_by_key(), job.resume_by_key()], [["1|shipped"]; 2]);
        }
    }
}

#[test]
fn rotated_files_are_older_than_the_live_one() {
    for names in [["c.log.10", "c.log.9", "c.log"], ["c.log-20261231", "c.log-20270101", "c.log"]] {
        let job = Job::new("a.log", &states(&[(1, "first")]));
        job.write(names[2], &states(&[(1, "live")]));
        job.write(names[1], &states(&[(1, "old"), (2, "old")]));
        job.write(names[0], &states(&[(1, "oldest"), (2, "oldest"), (3, "oldest")]));
        assert_eq!(job.resume_by_key(), ["1|live", "2|old", "3|oldest"]);
    }
}

#[test]
fn a_shorter_copy_undoes_no_update() {
    let job = Job::new("c.log", &states(&[(1, "new")]));
    job.write("c.log", &states(&[(1, "new"), (1, "paid"), (1, "shipped")]));
    assert_eq!(job.resume_by_key(), ["1|shipped"]);
    job.write("c.log.1", &states(&[(1, "new"), (1, "paid")]));
    job.write("c.log", &states(&[(2, "new")]));
    assert_eq!(job.resume_by_key(), ["1|shipped", "2|new"]);
}

#[test]
fn an_inbox_may_get_the_same_rows_again() {
    let job = Job::new("0.jsonl", &states(&[(1, "on")]));
    for (number, state) in [(1, "off"), (2, "on"), (3, "off")] {
        fs::remove_file(job.at(&format!("{}.jsonl", number - 1))).unwrap();
        let name = format!("{number}.jsonl");
        job.write(&name, &states(&[(1, state)]));
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(number);
        File::options().append(true).open(job.at(&name)).unwrap().set_modified(time).unwrap();
        assert_eq!(job.resume_by_key(), [format!("1|{state}")]);
    }
}

#[test]
fn rotated_files_are_data_files() {
    let job = Job::new("app.jsonl", &lines(0..1));
    job.write("app.jsonl.1", &lines(1..2));
    job.write("app.jsonl-20270101", &lines(2..3));
    job.write("app.csv.2.gz", "id\n3\n");
    job.write("app.csv.2027-01-01", "id\n4\n");
    job.write("app.csv.bak", "id\n5\n");
    job.write("app.pid.1", "id\n6\n");
    assert_eq!(job.resume(), 4);
    job.assert_has_each_once(5);
}

#[test]
fn a_line_that_is_being_written_waits() {
    let first = request("1") + "\n";
    let job = Job::new("access.log", &first);
    job.write("access.log", &format!("{first}{}\n{}", request("2"), request("51")));
    let done = job.append(&[""], Repeats::Resume).unwrap();
    assert_eq!(done.rows, 1);
    assert_mentions(done.notices.join("\n"), &["access.log", "left for the next run"]);
    job.write("access.log", &format!("{first}{}\n{}\n", request("2"), request("512")));
    assert_eq!(job.resume(), 1);

    job.rename("access.log", "access.log.1");
    job.write("access.log", &request("7"));
    assert_eq!(job.resume(), 0);
    let file = File::options().append(true).open(job.at("access.log")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    assert_eq!(job.resume(), 1);
    assert_eq!(job.query("SELECT bytes FROM t ORDER BY 1"), ["1", "2", "7", "512"]);

    let job = Job::new("a.jsonl", &lines(0..1));
    job.write("a.jsonl", &(lines(0..2) + "{\"id\":"));
    job.write("b.jsonl", "{\"id\":");
    assert_eq!(job.resume(), 1);
}

#[test]
fn a_finished_export_needs_no_last_line_end() {
    let job = Job::new("today.csv", "id\n0");
    assert_eq!(job.resume(), 0);
    job.write("today.csv", "id\n1\n2");
    job.write("new.csv", "id\n3\n4");
    job.write("new.json", "[\n{\"id\":5}\n]");
    job.write("new.jsonl", "{\"id\":6}");
    assert_eq!(job.resume(), 6);
}

#[test]
fn a_line_that_was_cut_short_is_known_after_a_rotation() {
    let job = Job::new("a.csv", "id\n1\n2\n3\n4\n5");
    job.write("a.csv.1", "id\n1\n2\n3\n4\n55\n6\n");
    assert_mentions(job.append(&["a.csv.1"], Repeats::Resume).unwrap_err(), &["cut short"]);
}

#[test]
fn another_log_in_the_folder_is_to_be_left_out() {
    let job = Job::new("access.log", &(request("1") + "\n"));
    job.write("error.log", "2027/01/01 10:00:00 [error] 7#7: no such file\n");
    let refusal = job.append(&[""], Repeats::Resume).unwrap_err();
    assert_mentions(refusal, &["error.log", "name only the files", "access.log*"]);
}
