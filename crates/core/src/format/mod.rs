//! Turns changes into the records of the tools that towpath replaces, and reads such records back.
//!
//! Each format is a folder that implements [`Format`]. `kind.rs` lists them.

mod canal;
mod canal_json;
pub mod canal_proto;
pub mod debezium;
pub mod decode;
mod drainer;
mod encode;
mod error;
mod forecast;
mod interface;
mod kind;
mod legacy;
#[cfg(test)]
mod logical_tests;
pub mod maxwell;
mod memos;
mod output;
mod proto;
mod records;
mod registry;
#[cfg(test)]
mod routing_tests;
mod schemas;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;

pub use decode::Decoder;
pub use encode::encoder::{Encoder, encode_rows};
pub use encode::event::same_value;
pub use encode::row_source::RowSource;
use error::Result;
pub use error::{Fault, FormatError, OutputError};
pub use interface::{Environment, Format, Keys, Properties, Sharing};
pub use kind::FormatKind;
pub use legacy::Legacy;
pub use output::Output;
pub use records::{Header, Oversized, Record, Records};
pub use registry::{build, build_sharing};
pub use schemas::{Preview, RegistryError, SchemaRegistry, SubjectSchema};
