//! Unpacks and decodes one file, and hands it to the reader of its format.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::errors::unreadable;
use super::{delimited, json, parquet, workbook};
use crate::config::{FileFormat, SourceDefinition};
use crate::model::Result;
use crate::source::Sink;

/// How to read files, and where to count the bytes read.
pub(crate) struct Reader<'a> {
    pub options: &'a SourceDefinition,
    pub format: Option<FileFormat>,
    /// What a file may unpack to.
    pub limit: u64,
    pub bytes_read: &'a AtomicU64,
}

impl Reader<'_> {
    pub(super) fn read(&self, name: &str, path: &Path, file: File, sink: &mut Sink) -> Result<()> {
        let format = self
            .format
            .map_or_else(|| FileFormat::of(path), Ok)
            .map_err(|error| error.coded(crate::model::Code::SourceFailed))?;
        let gzipped = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        if matches!(format, FileFormat::Xlsx | FileFormat::Parquet) {
            let mut file = file;
            if gzipped {
                let mut unpacked = tempfile::tempfile().map_err(|cause| unreadable(name, cause))?;
                io::copy(&mut self.bytes(file, true), &mut unpacked).map_err(|cause| unreadable(name, cause))?;
                file = unpacked;
            }
            sink.limit_to(self.limit);
            return match format {
                FileFormat::Xlsx => workbook::read(name, file, self.options, self.limit, sink),
                _ => parquet::read(name, file, sink),
            };
        }
        let encoding =
            self.options.encoding.map(|encoding| encoding.0).filter(|encoding| *encoding != encoding_rs::UTF_8);
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes(file, gzipped));
        match format {
            FileFormat::Json | FileFormat::Ndjson => json::read(name, text, format == FileFormat::Ndjson, sink),
            _ => delimited::read(name, text, self.options, if format == FileFormat::Tsv { b'\t' } else { b',' }, sink),
        }
    }

    fn bytes(&self, file: File, gzipped: bool) -> Box<dyn Read + '_> {
        let counted = Watched(file, |bytes| {
            self.bytes_read.fetch_add(bytes, Ordering::Relaxed);
            Ok(())
        });
        if !gzipped {
            return Box::new(counted);
        }
        let mut total = 0;
        Box::new(Watched(MultiGzDecoder::new(counted), move |bytes| {
            total += bytes;
            if total > self.limit { Err(io::Error::other(crate::source::raw::TOO_LARGE)) } else { Ok(()) }
        }))
    }
}

/// Tells a function how many bytes each read gave.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        self.1(bytes as u64).map(|()| bytes)
    }
}
