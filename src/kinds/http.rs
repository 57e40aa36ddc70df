//! An HTTP client with the system's roots of trust and its proxy.

use std::sync::Arc;
use std::time::Duration;

use ureq::config::{ConfigBuilder, RedirectAuthHeaders};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use crate::domain::units::MIB;

pub const MAX_REPLY_BYTES: u64 = 16 * MIB;

pub type Response = ureq::http::Response<ureq::Body>;

/// A status that means an error is still a reply, whose body says why.
#[allow(deprecated, reason = "the other provider is a large C library, which is slow to build")]
pub fn client() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("runner/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(Duration::from_secs(10)))
}

pub fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
