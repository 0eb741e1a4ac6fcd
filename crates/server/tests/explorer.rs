//! What the command cannot be made to do. The rest is in tests/explore.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_server::explorer::{Options, Server};
use bitsift_table::{Builder, Database};

#[test]
fn a_panic_fails_one_request() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pets.csv"), "name\nTom\n").unwrap();
    let options = Options::default();
    let indexing = options.indexing.clone();
    let database = Database::open(folder.path())
        .unwrap()
        .with_reader(move |_| indexing.watch(Builder::default(), &|_| panic!("on purpose")));
    let server = Server::bind(database, options).unwrap();
    let (address, url, stop) = (server.address(), server.url(), Arc::new(AtomicBool::new(false)));
    let stopped = stop.clone();
    let serving = std::thread::spawn(move || server.run(&stopped));

    let ask = |call: &str, sql: &str| {
        let token = url.split_once("token=").unwrap().1;
        let body = format!(r#"{{"statements": ["{sql}"], "rows": 1}}"#);
        let head = format!("{call} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {token}");
        let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_to_string(&mut reply).unwrap();
        reply
    };
    assert!(ask("POST /api/query", "FROM pets").starts_with("HTTP/1.0 500"));
    assert!(ask("POST /api/query", "SELECT 6 * 7").contains(r#""rows":[["42"]]"#));
    assert!(ask("GET /api/status", "").contains(r#""indexing":null"#));
    stop.store(true, Ordering::Relaxed);
    serving.join().unwrap();
}
