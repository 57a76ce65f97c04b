//! The web console: the files of `console/public`, and the JSON that they ask for. `console/api.d.ts` describes that JSON.
//!
//! It never shows a row's values. So each answer lists its fields, where a whole `Status` would pass on any field that is
//! added later, and every text that a server may have written goes through `redact`.

mod assets;
mod commands;
mod history;
mod incidents;
mod listing;
mod notice;
mod overview;
mod pipeline;
mod problems;
mod recorder;
mod redact;
mod routes;
mod summary;

pub use routes::start;
