//! Keeps what a job has read for each finished identifier, so that a resumed job need not ask the source again.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::engine::folder;
use crate::load::planner::EarlierReading;
use crate::model::{AtPath, Identifier, Result};
use crate::source::{RawBatch, Sink};

#[derive(Serialize, Deserialize)]
struct Header {
    /// What the rows were read for. If that has changed, they are of no use.
    context: String,
    reading: EarlierReading,
}

/// The files of one source in one step: a header, batches that are each labelled with their query, and an empty frame.
pub(super) struct Spool {
    folder: PathBuf,
    step: usize,
    /// Empty for `[source]`.
    source: String,
    context: String,
}

pub(super) struct SpoolWriter {
    file: BufWriter<NamedTempFile>,
    /// The name that it takes once it is whole.
    path: PathBuf,
}

impl Spool {
    pub(super) fn new(folder: PathBuf, step: usize, source: Option<&str>, context: String) -> Self {
        Self { folder, step, source: source.unwrap_or_default().to_owned(), context }
    }

    fn path(&self, identifier: &Identifier) -> PathBuf {
        let hash = xxh3_128(format!("{}\0{identifier}", self.source).as_bytes());
        self.folder.join(format!("{}-{hash:032x}", self.step))
    }

    /// When an earlier attempt read the identifier, if its file is there and sound.
    pub(super) fn finished(&self, identifier: &Identifier) -> Option<EarlierReading> {
        let mut file = BufReader::new(File::open(self.path(identifier)).ok()?);
        let header: Header = serde_json::from_slice(&read_frame(&mut file).ok()??).ok()?;
        // Reading a frame verifies its checksum.
        while read_frame(&mut file).ok()?.is_some() {}
        (header.context == self.context).then_some(header.reading)
    }

    pub(super) fn begin(&self, identifier: &Identifier, reading: EarlierReading) -> Result<SpoolWriter> {
        folder::ensure(&self.folder)?;
        let file = BufWriter::new(NamedTempFile::new_in(&self.folder).at_path(&self.folder)?);
        let mut writer = SpoolWriter { file, path: self.path(identifier) };
        writer.frame(&serde_json::to_vec(&Header { context: self.context.clone(), reading }).at_path(&self.folder)?)?;
        Ok(writer)
    }

    /// Gives the sink the batches of one query again.
    pub(super) fn replay(&self, identifier: &Identifier, query: &str, sink: &mut Sink) -> Result<()> {
        let path = self.path(identifier);
        let mut file = BufReader::new(File::open(&path).at_path(&path)?);
        read_frame(&mut file).at_path(&path)?;
        while let Some(frame) = read_frame(&mut file).at_path(&path)? {
            let (label, packed): (&str, _) = postcard::take_from_bytes(&frame).at_path(&path)?;
            if label == query {
                let bytes = lz4_flex::decompress_size_prepended(packed).at_path(&path)?;
                sink.replay(postcard::from_bytes(&bytes).at_path(&path)?)?;
            }
        }
        Ok(())
    }
}

impl SpoolWriter {
    pub(super) fn add(&mut self, query: &str, batch: &RawBatch) -> Result<()> {
        let mut frame = postcard::to_stdvec(query).at_path(&self.path)?;
        frame.extend(lz4_flex::compress_prepend_size(&postcard::to_stdvec(batch).at_path(&self.path)?));
        self.frame(&frame)
    }

    fn frame(&mut self, bytes: &[u8]) -> Result<()> {
        let head = [bytes.len() as u64, xxh3_64(bytes)].map(u64::to_le_bytes);
        self.file.write_all(head.as_flattened()).and_then(|()| self.file.write_all(bytes)).at_path(&self.path)
    }

    /// The file takes its name only when it is whole and synced. A name that a crash loses costs one query.
    pub(super) fn finish(mut self) -> Result<()> {
        self.frame(&[])?;
        let path: &Path = &self.path;
        let file = self.file.into_inner().map_err(|error| error.into_error()).at_path(path)?;
        file.as_file().sync_all().at_path(path)?;
        file.persist(path).map(drop).at_path(path)
    }
}

/// `None` for the empty frame that ends a file. One that was cut before it, even between two frames, is an error.
fn read_frame(file: &mut impl Read) -> std::io::Result<Option<Vec<u8>>> {
    let mut head = [[0; 8]; 2];
    file.read_exact(head.as_flattened_mut())?;
    let [length, checksum] = head.map(u64::from_le_bytes);
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    if xxh3_64(&bytes) != checksum {
        return Err(std::io::Error::other("a checksum differs"));
    }
    Ok(if bytes.is_empty() { None } else { Some(bytes) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Mark, Time};

    #[test]
    fn a_file_that_is_cut_anywhere_is_not_finished() {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::new(folder.path().to_owned(), 0, None, "context".to_owned());
        let identifier = Identifier(vec![Some("204".to_owned())]);
        let mut writer = spool.begin(&identifier, EarlierReading { attempt: 1, mark: Mark::at(Time(0)) }).unwrap();
        writer.add("query", &RawBatch::default()).unwrap();
        writer.finish().unwrap();
        assert!(spool.finished(&identifier).is_some());

        let whole = std::fs::read(spool.path(&identifier)).unwrap();
        for length in 0..whole.len() {
            std::fs::write(spool.path(&identifier), &whole[..length]).unwrap();
            assert!(spool.finished(&identifier).is_none(), "cut at {length}");
        }
    }
}
