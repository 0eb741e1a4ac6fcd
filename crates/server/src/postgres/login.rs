//! From a connection's first byte until its client has proved the password.

use std::sync::Arc;

use bitsift_table::Error;
use bitsift_value::excerpt;
use pgwire::api::auth::sasl::scram::{ScramSecret, ScramServerAuth, gen_salted_password};
use pgwire::error::PgWireError;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, GssEncRequest, NegotiateProtocolVersion, PasswordMessageFamily, SslRequest,
    Startup,
};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage};
use rustls::ServerConfig;

use super::failure::{self, Failure, Result};
use super::wire::{Wire, violation};
use super::{Options, Shared, tls};
use crate::secret::random_bytes;

/// Of hashing the password, as in PostgreSQL.
const ITERATIONS: usize = 4096;
/// The first also proves that nobody stands between the two ends of TLS.
const MECHANISMS: [&str; 2] = ["SCRAM-SHA-256-PLUS", "SCRAM-SHA-256"];

/// What a client must get through.
pub(super) struct Gate {
    salt: [u8; 16],
    salted_password: Vec<u8>,
    scram: ScramServerAuth,
    tls: Option<Arc<ServerConfig>>,
    requires_tls: bool,
}

impl Gate {
    pub fn new(password: &str, options: &Options) -> bitsift_table::Result<Gate> {
        if password.is_empty() {
            return Err(Error::Option("the password is empty".into()));
        }
        let unusable =
            |cause: String| Error::Option(format!("the password cannot be hashed: {cause}"));
        let salt = random_bytes::<16>().map_err(|it| unusable(it.to_string()))?;
        let salted_password = gen_salted_password(password, &salt, ITERATIONS)
            .map_err(|it| unusable(it.to_string()))?;
        let mut scram = ScramServerAuth::new();
        let tls = options.tls.as_ref().map(|(chain, key)| tls::load(chain, key)).transpose()?;
        if let Some((_, pem)) = &tls {
            // Some kinds of certificate, such as Ed25519, have no hash to bind a channel to.
            let _ = scram.configure_certificate(pem);
        }
        let requires_tls = tls.is_some() && !options.unencrypted;
        Ok(Gate { salt, salted_password, scram, tls: tls.map(|it| it.0), requires_tls })
    }

    fn check_password(&self, wire: &mut Wire, user: &str) -> Result<()> {
        let mut scram = self.scram.clone();
        scram.set_channel_binding_supported(wire.is_encrypted());
        let offered = &MECHANISMS[usize::from(!scram.supports_channel_binding())..];
        wire.send(Authentication::SASL(offered.iter().map(|&it| it.into()).collect()))?;
        // The library's own texts quote what the client has sent, which may be its password.
        let refusal = |cause| match cause {
            PgWireError::InvalidPassword(_) => Failure::new(
                failure::WRONG_PASSWORD,
                format!("password authentication failed for user \"{}\"", excerpt(user)),
            ),
            _ => violation("the client does not follow SCRAM-SHA-256"),
        };
        let first = answer(wire)?.into_sasl_initial_response().map_err(refusal)?;
        if !offered.contains(&first.auth_method.as_str()) {
            return Err(violation("the client has chosen a way to log in that was not offered"));
        }
        let (challenge, waiting) = scram
            .on_client_first_message_with_secret(
                &first.data.unwrap_or_default(),
                ScramSecret::verifier_from_salted_password(
                    self.salt.into(),
                    self.salted_password.clone(),
                    ITERATIONS,
                ),
            )
            .map_err(refusal)?;
        wire.send(Authentication::SASLContinue(challenge.into()))?;
        let proof = answer(wire)?.into_sasl_response().map_err(refusal)?;
        let signature = waiting.on_client_final_message(&proof.data).map_err(refusal)?;
        wire.send(Authentication::SASLFinal(signature.into()))
    }
}

fn answer(wire: &mut Wire) -> Result<PasswordMessageFamily> {
    match wire.receive()? {
        Ok(PgWireFrontendMessage::PasswordMessageFamily(answer)) => Ok(answer),
        _ => Err(violation("the client has not logged in")),
    }
}

/// What the client asks for, or `None` if it came only to cancel a statement.
pub(super) fn log_in(wire: &mut Wire, shared: &Shared) -> Result<Option<Startup>> {
    let Some(mut startup) = startup(wire, shared)? else { return Ok(None) };
    let extensions = startup.parameters.extract_if(.., |name, _| name.starts_with("_pq_."));
    let extensions: Vec<String> = extensions.map(|it| it.0).collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions))?;
    }
    if shared.gate.requires_tls && !wire.is_encrypted() {
        let refusal =
            Failure::new(failure::NOT_AUTHORIZED, "this server takes only connections with TLS");
        return Err(refusal.with_hint("connect with sslmode=require or sslmode=verify-full"));
    }
    let user = (startup.parameters.get("user").filter(|it| !it.is_empty())).ok_or_else(|| {
        Failure::new(failure::NOT_AUTHORIZED, "the client names no user; any name will do")
    })?;
    shared.gate.check_password(wire, user)?;
    shared.peers.admit(wire.peer)?;
    wire.longest = shared.options.max_message;
    wire.send(Authentication::Ok)?;
    Ok(Some(startup))
}

fn startup(wire: &mut Wire, Shared { gate, peers, .. }: &Shared) -> Result<Option<Startup>> {
    let (mut may_ask_tls, mut may_ask_gss, context) = (true, true, DecodeContext::default());
    loop {
        let mut frame = wire.receive_untyped()?;
        if SslRequest::is_ssl_request_packet(&frame) && std::mem::take(&mut may_ask_tls) {
            wire.send(if gate.tls.is_some() { SslResponse::Accept } else { SslResponse::Refuse })?;
            gate.tls.iter().try_for_each(|config| wire.encrypt(config.clone()))?;
        } else if GssEncRequest::is_gss_enc_request_packet(&frame)
            && std::mem::take(&mut may_ask_gss)
        {
            wire.send(GssEncResponse::Refuse)?;
        } else if CancelRequest::is_cancel_request_packet(&frame) {
            if let Some(request) = CancelRequest::decode(&mut frame, &context)?
                && let Some(secret) = request.secret_key.as_i32()
            {
                peers.cancel(request.pid, secret);
            }
            return Ok(None);
        } else {
            let startup = Startup::decode(&mut frame, &context).ok().flatten();
            return startup.map(Some).ok_or_else(|| {
                violation("the client does not speak version 3 of the Postgres protocol")
            });
        }
    }
}
