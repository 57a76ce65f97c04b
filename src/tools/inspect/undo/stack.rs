//! Texts that come out last first. Memory holds one block of them, and the others wait in a temporary file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use crate::tools::inspect::error::{InspectError, Result};

const BLOCK_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Stack {
    texts: Vec<String>,
    bytes: usize,
    /// The earlier blocks, oldest first. Inside a block, the texts are reversed already.
    file: Option<File>,
    block_lengths: Vec<usize>,
    pub longest: usize,
}

impl Stack {
    pub fn push(&mut self, text: String) -> Result<()> {
        self.longest = self.longest.max(text.len());
        self.bytes += text.len();
        self.texts.push(text);
        if self.bytes >= BLOCK_BYTES {
            self.spill().map_err(InspectError::TemporaryFile)?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let mut file = BufWriter::with_capacity(BLOCK_BYTES / 8, file);
        (self.texts.drain(..).rev()).try_for_each(|text| file.write_all(text.as_bytes()))?;
        self.block_lengths.push(std::mem::take(&mut self.bytes));
        file.flush()
    }

    pub fn write_reversed(self, out: &mut impl Write) -> Result<()> {
        (self.texts.iter().rev()).try_for_each(|text| out.write_all(text.as_bytes()))?;
        let Some(file) = self.file else {
            return Ok(());
        };
        let mut offset: u64 = self.block_lengths.iter().map(|it| *it as u64).sum();
        let mut block = Vec::new();
        for length in self.block_lengths.into_iter().rev() {
            offset -= length as u64;
            block.resize(length, 0);
            (file.read_exact_at(&mut block, offset)).map_err(InspectError::TemporaryFile)?;
            out.write_all(&block)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_come_out_last_first_across_blocks() {
        let text = |number: usize| format!("{number}:{}\n", "x".repeat(number % 7 * 60_000));
        let (mut stack, mut out) = (Stack::default(), Vec::new());
        for number in 0..40 {
            stack.push(text(number)).unwrap();
            assert!(stack.bytes < BLOCK_BYTES);
        }
        assert!(stack.block_lengths.len() > 2);
        stack.write_reversed(&mut out).unwrap();
        assert!(out == (0..40).rev().map(text).collect::<String>().as_bytes());
    }
}
