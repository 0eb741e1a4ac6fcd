//! The server's certificate.

use std::path::Path;
use std::sync::Arc;

use bitsift_io::PathContext;
use bitsift_table::{Error, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// The settings for TLS, and the chain's PEM text.
pub(super) fn load(chain_file: &Path, key_file: &Path) -> Result<(Arc<ServerConfig>, Vec<u8>)> {
    let pem = std::fs::read(chain_file).at("read", chain_file)?;
    let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(&pem).map(|it| it.ok()).collect();
    let chain = (chain.filter(|it| !it.is_empty()))
        .ok_or_else(|| Error::input(chain_file, "this is no certificate in the PEM format"))?;
    let key = PrivateKeyDer::from_pem_slice(&std::fs::read(key_file).at("read", key_file)?)
        .map_err(|_| {
            Error::input(key_file, "this is no private key in the PEM format, without a passphrase")
        })?;
    // The provider with post-quantum algorithms is a large C library.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| {
            Error::input(key_file, format!("this key cannot be used with the certificate: {cause}"))
        })?;
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok((config.into(), pem))
}
