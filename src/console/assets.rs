//! The console's files, which are compiled into the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("../../console/public/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = &files![
    "index.html",
    "icon.svg",
    "style.css",
    "charts.js",
    "dom.js",
    "format.js",
    "main.js",
    "overview.js",
    "parts.js",
    "pipeline.js",
    "vendor/uplot-1.6.32/LICENSE",
    "vendor/uplot-1.6.32/uPlot.iife.min.js",
    "vendor/uplot-1.6.32/uPlot.min.css",
];

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let content_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/plain; charset=utf-8",
        };
        let path = match name {
            "index.html" => "/".into(),
            _ => format!("/console/{name}"),
        };
        router.route(&path, get(([(CONTENT_TYPE, content_type)], text)))
    })
}
