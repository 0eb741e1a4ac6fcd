//! The explorer's server, on a thread that never takes the GIL.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use bitsift::explorer;
use bitsift_server::explorer::{Links, Options, Server};
use pyo3::prelude::*;

use crate::builder::Builder;
use crate::database::Database;
use crate::errors::{Result, failure};
use crate::table::Index;
use crate::threads::with_pool;

#[derive(FromPyObject)]
enum Tables<'py> {
    Database(Bound<'py, Database>),
    Index(Bound<'py, Index>),
}

/// It serves until it is closed.
#[pyclass(frozen, module = "bitsift._native")]
pub struct Explorer {
    #[pyo3(get)]
    url: String,
    #[pyo3(get)]
    address: String,
    links: Links,
    stop: Arc<AtomicBool>,
    serving: Mutex<Option<JoinHandle<()>>>,
}

#[pymethods]
impl Explorer {
    /// With a `reader`, the data files are read anew, and the page shows how far that is.
    #[new]
    fn new(
        py: Python,
        tables: Tables,
        source: Option<PathBuf>,
        reader: Option<&Builder>,
        port: u16,
        statement_timeout: Option<Duration>,
    ) -> Result<Explorer> {
        // The server's threads would wait for those of rayon's global pool.
        if with_pool(py, |own| Ok(own.is_some()))? {
            return Err(failure("an explorer cannot start in a forked process; spawn it instead"));
        }
        let mut database = match tables {
            Tables::Database(database) => database.get().0.latest(py)?,
            Tables::Index(index) => index.get().latest(py)?.into(),
        };
        // The page cuts its timelines in UTC.
        database.set_time_zone("UTC")?;
        let (memory, temporary) = (database.memory(), database.temporary());
        let source = match source {
            Some(path) => explorer::source_name(&path),
            None => py.detach(|| database.table_names())?.join(", "),
        };
        let options =
            Options { port, source, statement_timeout, ..explorer::options(memory, temporary) };
        if let Some(reader) = reader {
            let (builder, indexing) = (reader.0.clone(), options.indexing.clone());
            database = database.with_reader(move |read| indexing.watch(builder.clone(), read));
        }
        let server = Server::bind(database.with_shared_memory(memory), options)?;
        let (url, address, links) = (server.url(), server.address().to_string(), server.links());
        let stop = Arc::new(AtomicBool::new(false));
        let (thread, asked) = (std::thread::Builder::new().name("explorer".into()), stop.clone());
        let serving = Some(thread.spawn(move || server.run(&asked))?).into();
        Ok(Explorer { url, address, links, stop, serving })
    }

    fn one_time_link(&self) -> Result<String> {
        Ok(self.links.one_time_link()?)
    }

    /// Whether one could be started.
    fn open_browser(&self, py: Python) -> bool {
        py.detach(|| self.links.one_time().and_then(explorer::open_browser).is_ok())
    }

    /// Cancels the running statements, and waits until the port is free.
    fn close(&self, py: Python) {
        self.stop.store(true, Ordering::Relaxed);
        py.detach(|| {
            if let Ok(mut serving) = self.serving.lock() {
                // A panic there has been printed already.
                _ = serving.take().map(JoinHandle::join);
            }
        });
    }
}
