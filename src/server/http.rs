//! Read-only HTTP, on a thread that no pipeline waits for. A connection carries one request.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use axum::serve::Listener;
use axum::{Router, routing::get};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::console;
use crate::monitor::{Pipelines, Status, metrics};

const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;
/// One more closes the oldest, so that idle connections cannot block a health check.
const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DISCARDED_BYTES: u64 = 1 << 20;

pub async fn serve(mut listener: TcpListener, pipelines: Pipelines) -> Infallible {
    let routes = "try /, /metrics, /healthz, /readyz or /status\n";
    let router = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .with_state(pipelines.clone())
        .merge(console::start(pipelines))
        .fallback((StatusCode::NOT_FOUND, routes))
        .layer(middleware::from_fn(read_only));
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let connection = serve_connection(stream, router.clone());
        connections.push_back(tokio::spawn(timeout(CONNECTION_TIMEOUT, connection)));
        // Serves this connection before a burst of others can close it.
        tokio::task::yield_now().await;
    }
}

async fn serve_connection(mut stream: TcpStream, router: Router) -> io::Result<u64> {
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .title_case_headers(true)
        .max_headers(MAX_HEADERS)
        .max_header_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router));
    if let Err(error) = connection.await {
        tracing::debug!(%error, "an HTTP connection failed");
    }
    // Closing a socket with unread input resets the connection, and the client could lose the response.
    _ = stream.shutdown().await;
    let mut unread = stream.take(MAX_DISCARDED_BYTES);
    tokio::io::copy(&mut unread, &mut tokio::io::sink()).await
}

async fn read_only(request: Request, next: Next) -> impl IntoResponse {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = match method {
        Method::GET | Method::HEAD => next.run(request).await,
        _ => (StatusCode::METHOD_NOT_ALLOWED, "this server only reads\n").into_response(),
    };
    // The query string is not logged, because a client may put a token there.
    tracing::debug!(%method, path = uri.path(), status = response.status().as_u16(), "HTTP request");
    let headers = [
        (ALLOW, "GET, HEAD"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, response)
}

async fn readiness(State(pipelines): State<Pipelines>) -> impl IntoResponse {
    let (mut code, mut body) = (StatusCode::OK, String::new());
    for live in pipelines.all().iter() {
        let state = live.state();
        if !state.is_ready() {
            code = StatusCode::SERVICE_UNAVAILABLE;
        }
        body += &format!("{}: {state}\n", live.name);
    }
    (code, body)
}

async fn status(State(pipelines): State<Pipelines>) -> impl IntoResponse {
    let body = Status::json(&statuses(&pipelines).await) + "\n";
    ([(CONTENT_TYPE, "application/json")], body)
}

async fn metrics(State(pipelines): State<Pipelines>) -> impl IntoResponse {
    let content_type = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    match metrics::render(&statuses(&pipelines).await) {
        Ok(text) => Ok((content_type, text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n"))),
    }
}

async fn statuses(pipelines: &Pipelines) -> Vec<Status> {
    let mut statuses = Vec::new();
    for live in pipelines.all().iter() {
        statuses.push(Status::fetch(live).await);
    }
    statuses
}
