//! Lets bitsift read data files from S3, Google Cloud Storage, Azure Blob Storage and HTTP servers.
//!
//! This is the only crate with network code. Once [`install`] has been called, a URL can stand
//! wherever `bitsift_table` takes the path of a data file. Such calls block, so an asynchronous
//! program makes them where it may block, and not in a task.
//!
//! ```
//! bitsift_remote::install();
//! let refused = bitsift_io::Input::fetch("s3://no bucket/a.csv".as_ref(), &std::env::temp_dir());
//! assert!(refused.unwrap_err().to_string().ends_with("this is no bucket's name"));
//! ```

mod bucket;
mod client;
mod fault;
mod retry;
mod services;
mod variables;
mod web;

/// Lets this process read URLs. Nothing is started until one is read.
pub fn install() {
    // A host program may have chosen its own provider, which then serves.
    // That of ring lacks only post-quantum key exchange, and builds far sooner than the other.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    bitsift_io::remote::set_client(|| Ok(Box::new(client::Job::start()?)));
}

const USER_AGENT: &str = concat!("bitsift/", env!("CARGO_PKG_VERSION"));
