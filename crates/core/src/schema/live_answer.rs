//! The rows of one query on `information_schema`, kept small until the other queries have ended.
//!
//! The server may send the rows in any order, and there are millions on a large one. So they are sorted into buckets by
//! their table's name, and compressed. A table is in the same bucket in each answer, so one bucket is unpacked at a time.

use crate::binlog::Reader;

pub(super) const BUCKETS: usize = 64;
const BLOCK_BYTES: usize = 32 << 10;
const NULL: u8 = 0xfb;
const IN_MEMORY: &str = "it only needs memory";

pub(super) type Field<'a> = Option<&'a [u8]>;

#[derive(Debug, thiserror::Error)]
#[error(
    "the server's information_schema gave an answer of the wrong shape; connect to the server itself, not through a proxy"
)]
pub struct MalformedAnswer;

pub struct Answer(Vec<Bucket>);

/// Rows, each after its length.
#[derive(Clone, Default)]
struct Bucket {
    compressed: Vec<Box<[u8]>>,
    latest: Vec<u8>,
}

impl Default for Answer {
    fn default() -> Self {
        Self(vec![Bucket::default(); BUCKETS])
    }
}

impl Answer {
    /// Takes a row in the text protocol. Its first two fields name its table.
    pub fn add(&mut self, row: &[u8]) {
        let mut reader = Reader::new(row);
        // `rows` reports a row that is malformed.
        _ = (reader.packed_bytes(), reader.packed_bytes());
        let name = &row[..row.len() - reader.rest().len()];
        let Bucket { compressed, latest } = &mut self.0[crc32fast::hash(name) as usize % BUCKETS];
        if latest.len() + size_of::<u32>() + row.len() > BLOCK_BYTES {
            compressed.push(zstd::bulk::compress(latest, 1).expect(IN_MEMORY)[..].into());
            latest.clear();
        }
        latest.extend((row.len() as u32).to_le_bytes());
        latest.extend(row);
    }

    /// Removes a bucket, for `rows`.
    pub(super) fn take(&mut self, bucket: usize) -> Vec<u8> {
        let Bucket { compressed, latest } = std::mem::take(&mut self.0[bucket]);
        let mut bytes = Vec::new();
        for block in compressed {
            zstd::stream::copy_decode(&*block, &mut bytes).expect(IN_MEMORY);
        }
        bytes.extend(latest);
        bytes
    }
}

pub(super) fn rows<const N: usize>(bucket: &[u8]) -> Result<Vec<[Field<'_>; N]>, MalformedAnswer> {
    let (mut reader, mut rows) = (Reader::new(bucket), Vec::new());
    while !reader.is_empty() {
        rows.push(next_row(&mut reader).ok_or(MalformedAnswer)?);
    }
    Ok(rows)
}

fn next_row<'a, const N: usize>(bucket: &mut Reader<'a>) -> Option<[Field<'a>; N]> {
    let length = bucket.u32().ok()?;
    let (mut row, mut fields) = (Reader::new(bucket.take(length as usize).ok()?), [None; N]);
    for field in &mut fields {
        match *row.rest().first()? {
            NULL => _ = row.u8(),
            _ => *field = Some(row.packed_bytes().ok()?),
        }
    }
    row.is_empty().then_some(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(fields: &[&str]) -> Vec<u8> {
        let field = |it: &&str| [&[it.len() as u8], it.as_bytes()].concat();
        fields.iter().flat_map(field).collect()
    }

    #[test]
    fn a_tables_rows_meet_in_one_bucket_in_whatever_order_they_came() {
        let (mut answer, padding) = (Answer::default(), "x".repeat(200));
        for column in 0..400 {
            for table in 0..20 {
                answer.add(&row(&[
                    "d",
                    &format!("t{table}"),
                    &format!("{column}{padding}"),
                ]));
            }
        }
        let mut counts = Vec::new();
        for bucket in 0..BUCKETS {
            let bytes = answer.take(bucket);
            let mut found = rows::<3>(&bytes).unwrap();
            found.sort();
            found.dedup();
            counts.extend(found.chunk_by(|a, b| a[1] == b[1]).map(<[_]>::len));
        }
        assert_eq!(counts, [400; 20]);
    }

    #[test]
    fn a_row_of_another_shape_is_refused() {
        for bad in [
            row(&[]),
            row(&["d"]),
            row(&["d", "t", "x"]),
            vec![1, b'd', 9],
        ] {
            let mut answer = Answer::default();
            answer.add(&bad);
            assert!((0..BUCKETS).any(|it| rows::<2>(&answer.take(it)).is_err()));
        }
    }
}
