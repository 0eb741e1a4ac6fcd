//! The Postgres protocol.
//!
//! Each connection has a thread, which reads a message, runs the query and writes its rows. So a short
//! query wakes no other thread, and a client that reads slowly holds up only its own query. One more
//! thread accepts connections, and watches over their time limits.

mod command;
mod failure;
mod login;
mod parameters;
mod peers;
mod portal;
mod results;
mod session;
mod settings;
mod tls;
mod wire;

use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use bitsift_table::{Database, Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::failure::Failure;
use self::login::Gate;
use self::peers::{Peer, Peers};
use self::session::Session;
use self::wire::Wire;
use crate::{PATROL, STACK_BYTES};

/// Where a [`Server`] listens, and what it allows.
#[derive(Clone, Debug)]
pub struct Options {
    /// An address or a host's name. Any but loopback needs `tls` or `unencrypted`.
    pub host: String,
    /// With 0, the system picks a free one.
    pub port: u16,
    /// PEM files of a certificate chain and of its key. Clients must then use TLS.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Whether clients may always connect without TLS.
    pub unencrypted: bool,
    /// Whether clients may run `INSERT`, `DELETE` and `UPDATE`.
    pub write: bool,
    /// The most clients that are logged in at once.
    pub max_connections: usize,
    /// The most bytes in one message from a client.
    pub max_message: usize,
    /// How long a client may take to log in.
    pub login_timeout: Duration,
    /// How long a statement may take, with the sending of its rows.
    pub statement_timeout: Option<Duration>,
    /// Takes a line about each client that is turned away.
    pub log: fn(&str),
}

impl Default for Options {
    fn default() -> Options {
        Options {
            host: "127.0.0.1".into(),
            port: 5433,
            tls: None,
            unencrypted: false,
            write: false,
            max_connections: 100,
            max_message: 32 << 20,
            login_timeout: Duration::from_secs(10),
            statement_timeout: Some(Duration::from_secs(300)),
            log: |_| {},
        }
    }
}

/// A server that Postgres clients can connect to, under any user and database name.
///
/// ```
/// use std::sync::atomic::AtomicBool;
///
/// use bitsift_server::postgres::{Options, Server};
/// use bitsift_table::Database;
///
/// let folder = tempfile::tempdir()?;
/// let options = Options { port: 0, ..Options::default() };
/// let server = Server::bind(Database::open(folder.path())?, "a secret", options)?;
/// assert!(server.address().ip().is_loopback());
/// // It serves until another thread sets the flag.
/// server.run(&AtomicBool::new(true));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    shared: Shared,
}

/// What all connections use.
struct Shared {
    database: Database,
    options: Options,
    gate: Gate,
    peers: Peers,
}

impl Server {
    /// Starts to listen.
    pub fn bind(database: Database, password: &str, options: Options) -> Result<Server> {
        let (host, port) = (options.host.as_str(), options.port);
        let unusable =
            |cause| Error::input(format!("{host}:{port}"), format!("cannot listen: {cause}"));
        let addresses: Vec<SocketAddr> =
            (host, port).to_socket_addrs().map_err(unusable)?.collect();
        let is_local = addresses.iter().all(|it| it.ip().to_canonical().is_loopback());
        if !is_local && options.tls.is_none() && !options.unencrypted {
            return Err(Error::Option(format!(
                "other machines can reach {host}, so give --tls-cert and --tls-key; \
                 with --unencrypted, anyone on the way can read queries and rows"
            )));
        }
        let gate = Gate::new(password, &options)?;
        let listener = TcpListener::bind(&addresses[..]).map_err(unusable)?;
        listener.set_nonblocking(true).map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        let (database, peers) = (database.with_paths(false), Peers::new(options.max_connections));
        Ok(Server { listener, address, shared: Shared { database, options, gate, peers } })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is set. It then takes no more statements, and lets the running ones end.
    pub fn run(self, stop: &AtomicBool) {
        let Server { listener, shared, .. } = self;
        thread::scope(|scope| {
            let mut patrolled = Instant::now();
            while !stop.load(Ordering::Relaxed) {
                let started = next_client(&listener).and_then(|socket| {
                    let Some(socket) = socket else { return Ok(()) };
                    let peer = shared.peers.enter(socket, shared.options.login_timeout)?;
                    let (shared, thread) =
                        (&shared, thread::Builder::new().stack_size(STACK_BYTES));
                    thread.spawn_scoped(scope, move || shared.serve(&peer)).map(drop)
                });
                if let Err(cause) = started {
                    (shared.options.log)(&format!("cannot take a connection: {cause}"));
                    thread::sleep(PATROL);
                }
                if patrolled.elapsed() >= PATROL {
                    shared.peers.patrol();
                    patrolled = Instant::now();
                }
            }
            drop(listener);
            shared.peers.close();
            while shared.peers.patrol() > 0 {
                thread::sleep(PATROL);
            }
        });
    }
}

/// `None` if none has come by the time of the next patrol.
fn next_client(listener: &TcpListener) -> io::Result<Option<TcpStream>> {
    let wait = Timespec { tv_sec: 0, tv_nsec: PATROL.subsec_nanos().into() };
    // Whatever ends the wait, such as a signal, `accept` tells whether a client is there.
    let _ = poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&wait));
    let socket = match listener.accept() {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(None),
        accepted => accepted?.0,
    };
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket2::SockRef::from(&socket).set_keepalive(true)?;
    Ok(Some(socket))
}

impl Shared {
    /// One connection, from its first byte to its last.
    fn serve(&self, peer: &Peer) {
        let (mut wire, address) = (Wire::new(peer), peer.socket.peer_addr());
        let converse = || match login::log_in(&mut wire, self)? {
            Some(startup) => Session::start(&mut wire, self, &startup)?.run(),
            None => Ok(()),
        };
        let ended = catch_unwind(AssertUnwindSafe(converse)).unwrap_or_else(|_| {
            wire.drop_unfinished_row();
            Err(Failure::new(failure::INTERNAL, "bitsift has met a fault of its own"))
        });
        let failure = match ended {
            Err(failure) if failure.is_lost() => self.peers.are_closing().then(Failure::shutdown),
            Err(failure) if failure.code == failure::SHUTDOWN => Some(failure),
            Err(failure) => {
                if let Ok(address) = address {
                    (self.options.log)(&format!("{address}: {}", failure.message));
                }
                Some(failure)
            }
            Ok(()) => None,
        };
        wire.close(failure);
    }
}
