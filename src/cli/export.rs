//! `liveset export`.

use std::fs::Permissions;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use axum::http::Request;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::arguments::Export;
use super::client::{Client, Payload, with_parameters};
use super::query::{query_text, with_load_hint};
use crate::config::{FileFormat, is_gzipped};
use crate::model::{AtPath, Result};

pub(super) fn export(client: &Client, export: Export) -> Result<()> {
    let format = choose_format(client, &export);
    let parameters = [
        ("format", Some(format.extension().to_owned())),
        ("query", Some(query_text(export.query.as_deref())?)),
        ("group", export.group),
        ("bom", export.bom.then(|| true.to_string())),
    ];
    let route = with_parameters(&format!("/datasets/{}/export", export.key), &parameters);
    let written = match &export.output {
        Some(path) => write_to_file(client, &route, path),
        None => write_to_standard_output(client, &route, format),
    };
    written.map_err(|error| with_load_hint(error, &export.key))
}

fn choose_format(client: &Client, export: &Export) -> FileFormat {
    if let Some(format) = export.format {
        return format;
    }
    if let Some(path) = &export.output
        && let Ok(format) = FileFormat::of(path)
    {
        return format;
    }
    if client.prints_json { FileFormat::Json } else { FileFormat::Csv }
}

fn download(client: &Client, route: &str, out: &mut dyn Write) -> Result<()> {
    client.call(Request::get("/"), route, Payload::Empty, out)
}

/// Writes beside `path` and then renames, so that an export that fails leaves an earlier file whole.
fn write_to_file(client: &Client, route: &str, path: &Path) -> Result<()> {
    let folder = std::path::absolute(path).at_path(path)?.with_file_name("");
    let permissions = Permissions::from_mode(0o666);
    let mut partial = tempfile::Builder::new().permissions(permissions).tempfile_in(folder).at_path(path)?;
    if is_gzipped(path) {
        let mut zipped = GzEncoder::new(&mut partial, Compression::default());
        download(client, route, &mut zipped)?;
        zipped.finish().at_path(path)?;
    } else {
        download(client, route, &mut partial)?;
    }
    partial.persist(path).at_path(path)?;
    Ok(())
}

fn write_to_standard_output(client: &Client, route: &str, format: FileFormat) -> Result<()> {
    if io::stdout().is_terminal() && matches!(format, FileFormat::Xlsx | FileFormat::Parquet) {
        bail!(InvalidRequest, "{} is not text; write it to a file with --output", format.extension());
    }
    let mut out = PipeWriter::new(BufWriter::new(io::stdout().lock()));
    let mut written = download(client, route, &mut out);
    if written.is_ok() {
        written = out.flush().at_path(Path::new("standard output"));
    }
    // A reader such as `head` may stop early, which is no failure.
    if out.reader_has_closed { Ok(()) } else { written }
}

/// A writer that notes when its reader has closed the pipe.
struct PipeWriter<W> {
    inner: W,
    reader_has_closed: bool,
}

impl<W> PipeWriter<W> {
    fn new(inner: W) -> Self {
        Self { inner, reader_has_closed: false }
    }

    fn note(&mut self, error: &io::Error) {
        if error.kind() == io::ErrorKind::BrokenPipe {
            self.reader_has_closed = true;
        }
    }
}

impl<W: Write> Write for PipeWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect_err(|error| self.note(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush().inspect_err(|error| self.note(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_pipe_is_noticed_in_a_write_or_in_the_flush() {
        for length in [1, 1 << 20] {
            let (reader, writer) = io::pipe().unwrap();
            drop(reader);
            let mut out = PipeWriter::new(BufWriter::new(writer));
            assert!(out.write_all(&vec![0; length]).and_then(|()| out.flush()).is_err());
            assert!(out.reader_has_closed);
        }
    }

    #[test]
    fn a_full_output_is_no_closed_pipe() {
        let mut room = [0; 2];
        let mut out = PipeWriter::new(BufWriter::new(&mut room[..]));
        assert!(out.write_all(b"three").and_then(|()| out.flush()).is_err());
        assert!(!out.reader_has_closed);
    }
}
