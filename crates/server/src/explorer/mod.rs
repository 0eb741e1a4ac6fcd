//! The explorer: a page for the browser, and the calls that it makes.
//!
//! The page makes all SQL, and the server only runs it. One thread speaks HTTP, and each request's
//! statements run on a thread of their own, until they end or the page drops the request.
//!
//! | Request | Gives |
//! |---|---|
//! | `GET /`, `GET /page/NAME` | The page's files, which hold no data |
//! | `GET /open/CODE` | Once, a redirect to the page with its token |
//! | `GET /api/status` | The source's name, and how far indexing is |
//! | `POST /api/query` | The rows of some statements, as text |
//! | `POST /api/export` | The address of a file with one statement's rows |
//! | `GET /api/download/ID` | Once, that file |

mod export;
mod guard;
mod indexing;
mod page;
mod peer;
mod query;
mod reply;
mod routes;
mod versions;
mod work;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::handler::Handler;
use axum::serve::ListenerExt;
use bitsift_table::{Answer, Database, Error, Result};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use self::export::Downloads;
use self::guard::Guard;
pub use self::indexing::Indexing;
use self::versions::Versions;
use crate::{PATROL, STACK_BYTES};

/// The most requests that are worked on at once. Others wait.
const MOST_WORKERS: usize = 16;

/// Writes an answer as a portable Roaring bitmap. It returns notices, or else the error's text.
pub type WriteRoaring =
    dyn Fn(Answer, &mut dyn Write) -> std::result::Result<Vec<String>, String> + Send + Sync;

/// Where a [`Server`] listens, and what it shows.
#[derive(Clone)]
pub struct Options {
    /// A port of 127.0.0.1. With 0, the system picks a free one.
    pub port: u16,
    /// What the page calls the tables' source.
    pub source: String,
    /// The one that the database's reader tells of its progress.
    pub indexing: Indexing,
    /// How long the statements of one request may take, apart from indexing.
    pub statement_timeout: Option<Duration>,
    /// The folder in which exports wait, in files with no name.
    pub temporary: PathBuf,
    /// Without it, exports in that format are refused.
    pub write_roaring: Option<Arc<WriteRoaring>>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            port: 0,
            source: String::new(),
            indexing: Indexing::default(),
            statement_timeout: Some(Duration::from_secs(300)),
            temporary: std::env::temp_dir(),
            write_roaring: None,
        }
    }
}

/// A server of the explorer, on loopback. It only reads, and only for those who have its token.
///
/// ```
/// use std::sync::atomic::AtomicBool;
///
/// use bitsift_server::explorer::{Options, Server};
/// use bitsift_table::Database;
///
/// let folder = tempfile::tempdir()?;
/// let server = Server::bind(Database::open(folder.path())?, Options::default())?;
/// assert!(server.url().starts_with("http://127.0.0.1:"));
/// // It serves until another thread sets the flag.
/// server.run(&AtomicBool::new(true));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Server {
    listener: TcpListener,
    shared: Arc<Shared>,
    runtime: Runtime,
}

/// Makes one-time addresses of a [`Server`], from any thread.
pub struct Links {
    address: SocketAddr,
    guard: Arc<Guard>,
}

impl Links {
    /// See [`Server::one_time_url`].
    pub fn one_time(&self) -> io::Result<String> {
        Ok(format!("http://{}/open/{}", self.address, self.guard.new_code()?))
    }

    /// The same for a link on another site, such as a notebook. That may lead only to the page, which
    /// then uses the code.
    pub fn one_time_link(&self) -> io::Result<String> {
        Ok(format!("http://{}/?code={}", self.address, self.guard.new_code()?))
    }
}

/// What all requests use.
struct Shared {
    address: SocketAddr,
    database: Database,
    options: Options,
    guard: Arc<Guard>,
    downloads: Downloads,
    versions: Versions,
}

impl Server {
    /// Starts to listen, with a new token.
    pub fn bind(database: Database, options: Options) -> Result<Server> {
        let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, options.port));
        let bind = || -> io::Result<Server> {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .max_blocking_threads(MOST_WORKERS)
                .thread_stack_size(STACK_BYTES)
                .build()?;
            let listener = runtime.block_on(TcpListener::bind(wanted))?;
            let (database, downloads) = (database.with_paths(false), Downloads::default());
            let (address, guard, versions) =
                (listener.local_addr()?, Arc::new(Guard::new()?), Versions::default());
            let shared =
                Arc::new(Shared { address, database, options, guard, downloads, versions });
            Ok(Server { listener, shared, runtime })
        };
        bind().map_err(|cause| Error::input(wanted.to_string(), format!("cannot listen: {cause}")))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.shared.address
    }

    /// The page's address, with the token. Whoever has it can read the tables.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.shared.address, self.shared.guard.with_token("/"))
    }

    /// An address that leads to [`url`](Self::url) once, within two minutes. It is for where other
    /// users can read it, such as a browser's command line. On Linux it works for no other user.
    pub fn one_time_url(&self) -> io::Result<String> {
        self.links().one_time()
    }

    /// What makes such addresses while the server runs.
    pub fn links(&self) -> Links {
        Links { address: self.shared.address, guard: self.shared.guard.clone() }
    }

    /// Serves until `stop` is set. It then cancels the running statements, and waits for them.
    pub fn run(self, stop: &AtomicBool) {
        let Server { listener, shared, runtime } = self;
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        let service = routes::respond.with_state(shared.clone());
        let service = service.into_make_service_with_connect_info::<SocketAddr>();
        runtime.spawn(axum::serve(listener, service).into_future());
        runtime.block_on(async {
            while !stop.load(Ordering::Relaxed) {
                tokio::time::sleep(PATROL).await;
                shared.downloads.drop_unclaimed();
            }
        });
    }
}
