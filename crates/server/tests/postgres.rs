//! What the command cannot be made to do. The rest is in tests/serve.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_server::postgres::{Options, Server};
use bitsift_table::Database;
use bytes::BytesMut;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;

/// Sends what `write` makes, and returns the body of the first reply of this `kind`.
fn exchange(
    socket: &mut TcpStream,
    kind: u8,
    write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
) -> Vec<u8> {
    let mut message = BytesMut::new();
    write(&mut message).and_then(|()| socket.write_all(&message)).unwrap();
    loop {
        let mut head = [0; 5];
        socket.read_exact(&mut head).unwrap();
        let mut body = vec![0; u32::from_be_bytes(head[1..].try_into().unwrap()) as usize - 4];
        socket.read_exact(&mut body).unwrap();
        if head[0] == kind {
            return body;
        }
    }
}

fn log_in(address: SocketAddr) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    let mut scram = ScramSha256::new(b"secret", ChannelBinding::unsupported());
    exchange(&mut socket, b'R', |it| frontend::startup_message([("user", "me")], it));
    let challenge = exchange(&mut socket, b'R', |it| {
        frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), it)
    });
    scram.update(&challenge[4..]).unwrap();
    exchange(&mut socket, b'Z', |it| frontend::sasl_response(scram.message(), it));
    socket
}

#[test]
fn a_panic_ends_one_connection() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pets.csv"), "name\nTom\n").unwrap();
    let database = Database::open(folder.path()).unwrap().with_reader(|_| panic!("on purpose"));
    let options = Options { port: 0, ..Options::default() };
    let server = Server::bind(database.with_shared_memory(None), "secret", options).unwrap();
    let (address, stop) = (server.address(), Arc::new(AtomicBool::new(false)));
    let stopped = stop.clone();
    let serving = std::thread::spawn(move || server.run(&stopped));

    let mut other = log_in(address);
    // The second would wait for ever if the first had left the file marked as being read.
    for mut struck in [log_in(address), log_in(address)] {
        let error = exchange(&mut struck, b'E', |it| frontend::query("FROM pets", it));
        assert!(String::from_utf8_lossy(&error).contains("FATAL\0CXX000"));
        assert_eq!(struck.read(&mut [0]).unwrap(), 0);
    }
    assert!(exchange(&mut other, b'D', |it| frontend::query("SELECT 6 * 7", it)).ends_with(b"42"));
    stop.store(true, Ordering::Relaxed);
    serving.join().unwrap();
}
