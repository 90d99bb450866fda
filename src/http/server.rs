//! Accepts connections until asked to stop.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, header};
use futures_util::TryFutureExt;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

/// How long a connection may take to send a request's head, or stay idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client may go on sending a body that has been refused.
const LINGER: Duration = Duration::from_secs(30);
/// How long requests under way get to finish once the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// `tls` is asked for each connection, so that a renewed certificate is used at once.
pub(crate) async fn serve(
    listener: TcpListener,
    router: Router,
    tls: impl Fn() -> Option<Arc<ServerConfig>>,
    stop: impl Future<Output = ()>,
) {
    let stopping = watch::Sender::new(());
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match accepted {
            Ok((socket, _)) => drop(tokio::spawn(greet(socket, tls(), router.clone(), stopping.subscribe()))),
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    stopping.send_replace(());
    let _ = tokio::time::timeout(GRACE, stopping.closed()).await;
}

async fn greet(socket: TcpStream, tls: Option<Arc<ServerConfig>>, router: Router, stopping: watch::Receiver<()>) {
    let _ = socket.set_nodelay(true);
    let Some(tls) = tls else { return converse(socket, router, stopping).await };
    match tokio::time::timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(socket)).await {
        Ok(Ok(encrypted)) => converse(encrypted, router, stopping).await,
        Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
        Err(_) => {}
    }
}

/// Answers one connection's requests.
///
/// hyper may close a connection whose request was answered before its body was read. Such an answer must say so,
/// or the client sends its next request into a closed socket. And closing on unread bytes resets the connection,
/// which loses the answer for a client that reads only once it has sent everything.
async fn converse(mut socket: impl AsyncRead + AsyncWrite + Unpin, router: Router, mut stopping: watch::Receiver<()>) {
    let unread = Arc::new(AtomicBool::new(false));
    let service = service_fn(|request: Request<Incoming>| {
        unread.store(!request.body().is_end_stream(), Ordering::Relaxed);
        let request = request.map(|body| Watched { body, unread: unread.clone() });
        router.clone().oneshot(request).map_ok(|mut response| {
            if unread.load(Ordering::Relaxed) {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    let ended = {
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut socket), service));
        tokio::select! {
            ended = &mut connection => ended,
            _ = stopping.changed() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    drop(stopping);
    if unread.load(Ordering::Relaxed) || ended.is_err_and(|error| error.is_parse()) {
        let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
    }
}

/// A body that notes when it has been read to its end.
struct Watched {
    body: Incoming,
    unread: Arc<AtomicBool>,
}

impl Body for Watched {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if frame.is_none() {
            self.unread.store(false, Ordering::Relaxed);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
