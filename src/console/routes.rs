//! The console's part of the HTTP server.

use std::sync::Arc;

use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use serde::Serialize;

use super::assets;
use super::listing::Selection;
use super::overview::Overview;
use super::pipeline::PipelinePage;
use super::recorder::Recorder;
use crate::escape;
use crate::monitor::{Pipelines, Status};

/// Only the console's own files may load, and no text may become HTML or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

type Answer = Result<Response, (StatusCode, String)>;

struct Console {
    pipelines: Pipelines,
    recorder: Recorder,
}

/// Begins to record the history, and returns the routes.
pub fn start(pipelines: Pipelines) -> Router {
    let console = Arc::new(Console {
        pipelines,
        recorder: Recorder::default(),
    });
    let recorded = console.clone();
    tokio::spawn(async move { recorded.recorder.run(&recorded.pipelines).await });
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
    ];
    Router::new()
        .route("/console/overview", get(overview))
        .route("/console/pipelines/{name}", get(pipeline))
        .with_state(console)
        .merge(assets::routes())
        .route_layer(map_response(move |response: Response| {
            std::future::ready((headers.clone(), response))
        }))
}

async fn overview(State(console): State<Arc<Console>>, RawQuery(query): RawQuery) -> Answer {
    let (selection, pipelines) = (selection(query)?, console.pipelines.all());
    let recording = console.recorder.recording();
    json(&Overview::new(&pipelines, &recording, &selection))
}

async fn pipeline(
    State(console): State<Arc<Console>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Answer {
    let selection = selection(query)?;
    let pipelines = console.pipelines.all();
    let live = pipelines.iter().find(|it| it.name == name);
    let unknown = "this process has no pipeline of that name\n";
    let live = live.ok_or((StatusCode::NOT_FOUND, unknown.into()))?;
    // The disk is read only if need be, because it may be the side that is stuck.
    let status = match live.progress() {
        Some(_) => Status::in_memory(live),
        None => Status::fetch(live).await,
    };
    let recording = console.recorder.recording();
    json(&PipelinePage::new(live, status, &recording, &selection))
}

fn selection(query: Option<String>) -> Result<Selection, (StatusCode, String)> {
    Selection::parse(&query.unwrap_or_default()).map_err(|why| (StatusCode::BAD_REQUEST, why))
}

fn json(value: &impl Serialize) -> Answer {
    match escape::to_json(value) {
        Ok(text) => Ok(([(CONTENT_TYPE, "application/json")], text).into_response()),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n"))),
    }
}
