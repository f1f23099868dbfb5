//! Writes the arrays of an archive.

use std::io::{self, BufWriter, Seek, Write};

use mdp_core::Labels;
use npyz::{AutoSerialize, DType, WriteOptions, WriterBuilder};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{IoError, MISSING, whole_numbers};

pub(super) struct NpzWriter<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> NpzWriter<W> {
    pub(super) fn new(sink: W) -> Self {
        Self(ZipWriter::new(sink))
    }

    fn start(&mut self, name: &str, method: CompressionMethod) -> io::Result<BufWriter<&mut ZipWriter<W>>> {
        let level = (method == CompressionMethod::Deflated).then_some(1);
        let options = SimpleFileOptions::default().compression_method(method).compression_level(level).large_file(true);
        self.0.start_file(format!("{name}.npy"), options)?;
        Ok(BufWriter::with_capacity(1 << 18, &mut self.0))
    }

    pub(super) fn array<T: AutoSerialize>(
        &mut self,
        name: &str,
        shape: &[usize],
        entries: impl IntoIterator<Item = T>,
    ) -> Result<(), IoError> {
        let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        let sink = self.start(name, CompressionMethod::Stored)?;
        let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(sink).begin_nd()?;
        entries.into_iter().try_for_each(|entry| writer.push(&entry))?;
        Ok(writer.finish()?)
    }

    pub(super) fn vector<T: AutoSerialize + Copy>(&mut self, name: &str, entries: &[T]) -> Result<(), IoError> {
        self.array(name, &[entries.len()], entries.iter().copied())
    }

    pub(super) fn all_labels(&mut self, name: &str, labels: &Labels) -> Result<(), IoError> {
        self.labels(name, labels, 0..labels.len() as u32)
    }

    /// The labels of `codes`: as integers if all are whole numbers, and else as strings, packed since numpy pads them.
    pub(super) fn labels(
        &mut self,
        name: &str,
        labels: &Labels,
        codes: impl ExactSizeIterator<Item = u32> + Clone,
    ) -> Result<(), IoError> {
        if let Some(wholes) = whole_numbers(labels).filter(|_| codes.clone().all(|code| code != MISSING)) {
            return self.array(name, &[codes.len()], codes.map(|code| wholes[code as usize]));
        }
        let width = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0).max(1);
        let kind = DType::Plain(format!("<U{width}").parse().map_err(IoError::content)?);
        let sink = self.start(name, CompressionMethod::Deflated)?;
        let mut writer = WriteOptions::<str>::new().dtype(kind).shape(&[codes.len() as u64]).writer(sink).begin_nd()?;
        for code in codes {
            writer.push(if code == MISSING { "" } else { labels.get(code as usize) })?;
        }
        Ok(writer.finish()?)
    }

    pub(super) fn finish(self) -> Result<(), IoError> {
        self.0.finish().map_err(io::Error::from)?;
        Ok(())
    }
}
