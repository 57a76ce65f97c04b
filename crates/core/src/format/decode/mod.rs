//! What the decoders of all formats share.

mod decoder;
pub(super) mod json;
mod layout;
pub(super) mod provenance;
#[cfg(test)]
mod tests;
pub(super) mod value;

pub use decoder::{Cell, Decoder, Image, Listener, RowChange, Unreadable};
pub use layout::{Fields, FlatKey, FlatRows, Layout};
pub use provenance::{Provenance, Select};
