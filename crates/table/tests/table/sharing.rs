//! One database under many threads.

use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::thread::scope;
use std::time::{Duration, SystemTime};

use bitsift_table::{Builder, Cancel, Database, Error, Result};

use crate::folder_with;

const ENDLESS: &str = "SELECT count(*) FROM range(100000000000) r(i) WHERE i % 7 = 8";

fn value(database: &Database, sql: &str) -> Result<String> {
    Ok(database.query(sql)?.next().unwrap()?.value(0, 0).to_string())
}

/// A query that holds so many `rows` to sort them.
fn sorted(rows: u64) -> String {
    format!("SELECT i, 'row ' || i FROM range({rows}) r(i) ORDER BY i % 1000, i")
}

fn check_sorted(answer: bitsift_table::Answer, rows: u64) {
    let mut expected = (0..1000).flat_map(|first| (first..rows).step_by(1000));
    for batch in answer {
        let batch = batch.unwrap();
        for row in 0..batch.rows() {
            assert_eq!(
                batch.value(row, 0),
                bitsift_table::Value::Integer(expected.next().unwrap().into())
            );
        }
    }
    assert_eq!(expected.next(), None);
}

fn backdate(path: &Path) {
    let then = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
    File::open(path).unwrap().set_modified(then).unwrap();
}

fn build(csv: &str, path: &Path) {
    let source = folder_with(&[("a.csv", csv)]);
    Builder::default().build(&[source.path().join("a.csv")], path).unwrap();
}

/// It runs again in a process of its own, whose peak is then that of these queries.
#[cfg(target_os = "linux")]
#[test]
fn heavy_queries_together_keep_to_the_budget() {
    const BUDGET: u64 = 128 << 20;
    if std::env::var_os("BITSIFT_TEST_ALONE").is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        alone.args(["heavy_queries_together", "--nocapture"]).env("BITSIFT_TEST_ALONE", "1");
        return assert!(alone.status().unwrap().success());
    }
    let peak = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    };
    let database = Database::default().with_shared_memory(Some(BUDGET));
    check_sorted(database.query(&sorted(10)).unwrap(), 10);
    let before = peak();
    scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| check_sorted(database.query(&sorted(600_000)).unwrap(), 600_000));
        }
    });
    assert!(peak() - before < BUDGET, "{} MiB", (peak() - before) >> 20);
}

#[test]
fn open_answers_hold_up_no_query_for_ever() {
    let database = Database::default().with_shared_memory(Some(12 << 20));
    let open: Vec<_> = (0..6).map(|_| database.query(&sorted(60_000)).unwrap()).collect();
    assert_eq!(value(&database, "SELECT count(DISTINCT i) FROM range(999) r(i)").unwrap(), "999");
    open.into_iter().for_each(|answer| check_sorted(answer, 60_000));
}

#[test]
fn open_answers_do_not_pile_up_past_the_budget() {
    let database = Database::default().with_shared_memory(Some(12 << 20));
    let open: Vec<_> = (0..1000).map_while(|_| database.query(&sorted(5000)).ok()).collect();
    let refused = database.query(&sorted(5000));
    assert!(matches!(refused, Err(Error::Memory(_))), "{} are open", open.len());
    drop(open);
    check_sorted(database.query(&sorted(5000)).unwrap(), 5000);
}

#[test]
fn short_queries_end_while_long_ones_have_the_cores_and_the_memory() {
    let (database, cancel) =
        (Database::default().with_shared_memory(Some(48 << 20)), Cancel::default());
    let long = database.clone().with_cancel(cancel.clone());
    let heavy = "SELECT count(*) FROM range(100000000000) a(i) \
                 JOIN (SELECT j * j AS j FROM range(60000) b(j)) ON i = j";
    scope(|threads| {
        let running =
            [ENDLESS, heavy, heavy, heavy, heavy].map(|sql| threads.spawn(|| value(&long, sql)));
        for _ in 0..5 {
            assert_eq!(
                value(&database, "SELECT sum(i) FROM range(200000) r(i)").unwrap(),
                "19999900000"
            );
            check_sorted(database.query(&sorted(6000)).unwrap(), 6000);
        }
        cancel.cancel();
        for thread in running {
            assert!(matches!(thread.join().unwrap(), Err(Error::Interrupted)));
        }
    });
}

#[test]
fn a_data_file_is_indexed_once_for_all_who_ask() {
    let folder = folder_with(&[("a.csv", "")]);
    let readings = Arc::new(AtomicUsize::new(0));
    let counted = readings.clone();
    let database = Database::open(folder.path()).unwrap().with_shared_memory(None);
    let database = database.with_reader(move |read| {
        counted.fetch_add(1, Ordering::Relaxed);
        read(Builder::default())
    });
    for version in 1..=2 {
        let file = folder.path().join("a.csv");
        fs::write(&file, "n\n".to_owned() + &"1\n".repeat(version * 5000)).unwrap();
        backdate(&file);
        let start = Barrier::new(16);
        scope(|threads| {
            for _ in 0..16 {
                threads.spawn(|| {
                    start.wait();
                    assert_eq!(
                        value(&database, "SELECT sum(n) / 5000 = 1 FROM a").unwrap(),
                        (version == 1).to_string()
                    );
                });
            }
        });
        assert_eq!(readings.load(Ordering::Relaxed), version);
    }
}

#[test]
fn indexing_and_the_wait_for_it_can_be_cancelled() {
    let folder = folder_with(&[("a.csv", "n\n1\n")]);
    let (cancel, steps) = (Cancel::default(), Arc::new(Barrier::new(2)));
    let own = steps.clone();
    let database = Database::open(folder.path()).unwrap().with_cancel(cancel.clone());
    let database = database.with_reader(move |read| {
        own.wait();
        own.wait();
        read(Builder::default())
    });
    scope(|threads| {
        let indexing = threads.spawn(|| value(&database, "FROM a"));
        steps.wait();
        cancel.cancel();
        assert!(matches!(value(&database, "FROM a"), Err(Error::Interrupted)));
        steps.wait();
        assert!(matches!(indexing.join().unwrap(), Err(Error::Interrupted)));
    });
}

#[cfg(unix)]
#[test]
fn a_commit_is_seen_even_if_the_manifest_keeps_its_size_and_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.sift");
    let database = Database::open(folder.path()).unwrap();
    let source = folder_with(&[("a.csv", "")]);
    let (csv, mut sizes) = (source.path().join("a.csv"), Vec::new());
    for n in 1..=9 {
        // Twice, so that a file system could give the first inode out again.
        for _ in 0..2 {
            fs::write(&csv, format!("n\n{n}\n")).unwrap();
            backdate(&csv);
            Builder { replace: true, ..Builder::default() }.build(&[&csv], &path).unwrap();
        }
        let manifest = path.join(bitsift_store::MANIFEST_FILE);
        backdate(&manifest);
        sizes.push(manifest.metadata().unwrap().len());
        assert_eq!(value(&database, "FROM a").unwrap(), n.to_string());
    }
    assert!(sizes.windows(2).any(|it| it[0] == it[1]), "{sizes:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn an_index_that_is_copied_in_is_found_and_one_that_is_removed_is_let_go() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (copy, original) = (folder.path().join("a.sift"), elsewhere.path().join("a.sift"));
    build("n\n7\n", &original);
    fs::create_dir(&copy).unwrap();
    [&copy, folder.path()].into_iter().for_each(backdate);
    let database = Database::open(folder.path()).unwrap();
    assert!(database.table_names().unwrap().is_empty());
    for file in original.read_dir().unwrap().map(|it| it.unwrap()) {
        fs::copy(file.path(), copy.join(file.file_name())).unwrap();
    }
    assert_eq!(value(&database, "FROM a").unwrap(), "7");

    let is_mapped =
        || fs::read_to_string("/proc/self/maps").unwrap().contains(copy.to_str().unwrap());
    assert!(is_mapped());
    fs::remove_dir_all(&copy).unwrap();
    std::thread::sleep(Duration::from_millis(1100));
    assert!(database.table_names().unwrap().is_empty());
    assert!(!is_mapped());
}

#[test]
fn readers_see_every_commit_while_compactions_remove_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.sift");
    build("n\n0\n", &path);
    let (database, committed) = (Database::open(folder.path()).unwrap(), AtomicUsize::new(0));
    let mut writer = Database::open(folder.path()).unwrap().with_shared_memory(None);
    scope(|threads| {
        let writing = threads.spawn(|| {
            for n in 1..=20 {
                writer.execute("UPDATE a SET n = n + 1", &|_| {}).unwrap();
                committed.store(n, Ordering::SeqCst);
                writer.execute("INSERT INTO a VALUES (NULL)", &|_| {}).unwrap();
                Builder::default().compact(&path).unwrap();
            }
        });
        let writing = Arc::new(writing);
        for _ in 0..3 {
            let (writing, database, committed) = (writing.clone(), &database, &committed);
            threads.spawn(move || {
                while !writing.is_finished() {
                    let least = committed.load(Ordering::SeqCst);
                    let seen: usize =
                        value(database, "SELECT sum(n) FROM a").unwrap().parse().unwrap();
                    assert!((least..=committed.load(Ordering::SeqCst) + 1).contains(&seen));
                }
            });
        }
    });
    assert_eq!(value(&database, "SELECT sum(n) FROM a").unwrap(), "20");
}

#[test]
fn a_write_that_waits_for_another_can_be_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.sift");
    build("n\n1\n", &path);
    let (database, first) = (Database::open(folder.path()).unwrap(), Cancel::default());
    let (mut holder, (waits, has_waited)) =
        (database.clone().with_cancel(first.clone()), mpsc::channel());
    scope(|threads| {
        threads.spawn(|| holder.execute(&format!("INSERT INTO a {ENDLESS}"), &|_| {}).unwrap_err());
        // Until the other has the lock, this changes nothing.
        let result = loop {
            let second = Cancel::default();
            let on_wait = |_: &Path| (second.cancel(), waits.send(()).unwrap()).0;
            let mut waiter = database.clone().with_cancel(second.clone());
            let result = waiter.execute("DELETE FROM a WHERE n = 2", &on_wait);
            if has_waited.try_recv().is_ok() {
                break result;
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        first.cancel();
        assert!(matches!(result, Err(Error::Interrupted)), "{result:?}");
    });
}

/// Uncancelled, the one row would take hours.
#[test]
fn a_single_slow_value_can_be_cancelled() {
    for text in ["repeat('a', 3000000)", "repeat('a', 3000000) || i"] {
        let cancel = Cancel::default();
        let database = Database::default().with_cancel(cancel.clone());
        let sql = format!("SELECT levenshtein({text}, repeat('b', 1000000)) FROM range(1) r(i)");
        scope(|threads| {
            let running = threads.spawn(|| value(&database, &sql));
            std::thread::sleep(Duration::from_millis(200));
            cancel.cancel();
            assert!(matches!(running.join().unwrap(), Err(Error::Interrupted)));
        });
    }
}
