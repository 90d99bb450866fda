//! Sends `object_store`'s requests as every other request is sent, with the same proxies and authorities.

use std::time::Duration;

use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use ureq::http::{Method, Request};

use crate::config::{https_trust, proxy_for};
use crate::model::Result;

const CONNECT_TIME: Duration = Duration::from_secs(3);
const ANSWER_TIME: Duration = Duration::from_secs(10);
const BODY_TIME: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub(super) struct Transport(ureq::Agent);

impl Transport {
    pub(super) fn new() -> Result<Self> {
        let authorities = std::env::var_os("AWS_CA_BUNDLE");
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections_per_host(8)
            .tls_config(https_trust(authorities.as_deref().map(AsRef::as_ref))?)
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_send_body(Some(BODY_TIME))
            .timeout_recv_response(Some(ANSWER_TIME))
            .timeout_recv_body(Some(BODY_TIME));
        Ok(Self(config.build().new_agent()))
    }

    fn send(&self, request: Request<impl ureq::AsSendBody>) -> Result<HttpResponse, ureq::Error> {
        let proxy = proxy_for(&request.uri().to_string());
        let (parts, mut body) = self.0.run(self.0.configure_request(request).proxy(proxy).build())?.into_parts();
        Ok(HttpResponse::from_parts(parts, body.with_config().limit(u64::MAX).read_to_vec()?.into()))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (parts, body) = request.into_parts();
        let transport = self.clone();
        let body = body.collect().await?.to_bytes();
        let sending = tokio::task::spawn_blocking(move || match parts.method {
            Method::PUT | Method::POST => transport.send(Request::from_parts(parts, &body[..])),
            _ => transport.send(Request::from_parts(parts, ())),
        });
        let sent = sending.await.map_err(|panic| HttpError::new(HttpErrorKind::Unknown, panic))?;
        // The request may have arrived, so only one that can safely be repeated is sent again.
        sent.map_err(|cause| HttpError::new(HttpErrorKind::Interrupted, cause))
    }
}
