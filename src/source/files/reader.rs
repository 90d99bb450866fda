//! Unpacks and decodes one file, and hands it to the reader of its format.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::book::Book;
use super::errors::unreadable;
use super::wrapper::Wrapping;
use super::{delimited, json, parquet, workbook};
use crate::config::{FileFormat, SourceDefinition, is_gzipped};
use crate::model::{Code, Result};
use crate::source::Sink;
use crate::source::raw::TOO_LARGE;

/// How to read files, and where to count the bytes read.
pub(crate) struct Reader<'a> {
    options: &'a SourceDefinition,
    /// `None` goes by each file's extension.
    format: Option<FileFormat>,
    wrapping: Wrapping<'a>,
    /// What a file may unpack to.
    limit: u64,
    bytes_read: &'a AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
enum Compression {
    None,
    Gzip,
}

impl Compression {
    fn of(path: &Path) -> Self {
        if is_gzipped(path) { Self::Gzip } else { Self::None }
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn of_source(options: &'a SourceDefinition, key: &'a [String], bytes_read: &'a AtomicU64) -> Self {
        let wrapping = match &options.rows {
            Some(path) => Wrapping::At(path),
            None => Wrapping::Anywhere { key },
        };
        Self { options, format: options.format, wrapping, limit: u64::MAX, bytes_read }
    }

    /// An upload has the extension of its format, and is not wrapped as the source's files are.
    pub(crate) fn of_upload(options: &'a SourceDefinition, limit: u64, bytes_read: &'a AtomicU64) -> Self {
        Self { options, format: None, wrapping: Wrapping::Usual, limit, bytes_read }
    }

    pub(super) fn read(&self, name: &str, path: &Path, file: File, sink: &mut Sink) -> Result<()> {
        let format = match self.format {
            Some(format) => format,
            None => FileFormat::of(path).map_err(|error| error.coded(Code::SourceFailed))?,
        };
        let compression = Compression::of(path);
        let counted = CountedFile { file: &file, bytes_read: self.bytes_read };
        match format {
            FileFormat::Csv | FileFormat::Tsv => {
                let usual_delimiter = if format == FileFormat::Tsv { b'\t' } else { b',' };
                let text_again = || self.text(FromStart { file: &file, offset: 0 }, compression);
                delimited::read(name, self.text(counted, compression), text_again, self.options, usual_delimiter, sink)
            }
            FileFormat::Json => json::read_json(name, self.text(counted, compression), self.wrapping, sink),
            FileFormat::Ndjson => json::read_ndjson(name, self.text(counted, compression), self.wrapping, sink),
            FileFormat::Xlsx | FileFormat::Xls | FileFormat::Xlsb | FileFormat::Ods => {
                let file = self.seekable(name, file, compression)?;
                sink.limit_to(self.limit);
                workbook::read(name, Book::open(name, file, format, self.limit)?, self.options, sink)
            }
            FileFormat::Parquet => {
                let file = self.seekable(name, file, compression)?;
                sink.limit_to(self.limit);
                parquet::read(name, file, sink)
            }
        }
    }

    /// The file itself, or a temporary one that holds it unpacked.
    fn seekable(&self, name: &str, file: File, compression: Compression) -> Result<File> {
        if compression == Compression::None {
            return Ok(file);
        }
        let mut unpacked = tempfile::tempfile().map_err(|cause| unreadable(name, cause))?;
        let counted = CountedFile { file: &file, bytes_read: self.bytes_read };
        io::copy(&mut self.bytes(counted, compression), &mut unpacked).map_err(|cause| unreadable(name, cause))?;
        Ok(unpacked)
    }

    /// The file as UTF-8, with no byte-order mark. A file that should be UTF-8 already is passed on unchecked, so that
    /// an error can name the cell that is not.
    fn text<'f>(&self, file: impl Read + 'f, compression: Compression) -> impl Read + 'f {
        let encoding = match self.options.encoding {
            Some(encoding) if encoding.0 != encoding_rs::UTF_8 => Some(encoding.0),
            _ => None,
        };
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes(file, compression))
    }

    fn bytes<'f>(&self, file: impl Read + 'f, compression: Compression) -> Box<dyn Read + 'f> {
        match compression {
            Compression::None => Box::new(file),
            Compression::Gzip => Box::new(Limited { input: MultiGzDecoder::new(file), total: 0, limit: self.limit }),
        }
    }
}

/// Reads a file without moving its other reader. A pipe refuses this.
struct FromStart<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for FromStart<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read_at(buffer, self.offset)?;
        self.offset += bytes as u64;
        Ok(bytes)
    }
}

struct CountedFile<'a> {
    file: &'a File,
    bytes_read: &'a AtomicU64,
}

impl Read for CountedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.bytes_read.fetch_add(bytes as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}

/// Fails past its limit, where `Read::take` would end as if the input were complete.
struct Limited<R> {
    input: R,
    total: u64,
    limit: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.input.read(buffer)?;
        self.total += bytes as u64;
        if self.total > self.limit {
            return Err(io::Error::other(TOO_LARGE));
        }
        Ok(bytes)
    }
}
