//! A catalog as chunks, the same in every store.
//!
//! A small catalog is one JSON document. A large one is a tree: each leaf has a range of the catalog's records, and each
//! other node lists its children. Every node is a JSON text in chunks that are named by their hashes, and the checkpoint
//! names only the root. So a DDL statement writes one leaf and the path to it, however many tables there are.

#[cfg(test)]
mod fixture_tests;
mod read;
mod stored;
#[cfg(test)]
mod tests;
mod tree;

pub use read::Chunks;
pub use stored::StoredCatalog;
