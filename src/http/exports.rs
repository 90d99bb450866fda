//! Streams an export, written on its own thread no faster than the client reads.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tokio::sync::mpsc;
use utoipa::IntoParams;

use super::extract::{Params, Segment, reserve_for_parsing};
use super::{App, State};
use crate::config::FileFormat;
use crate::live::Caller;
use crate::model::query::Query;
use crate::model::{Error, GenerationName, Result, Under, parse_json};
use crate::source::export::{Export, media_type};

const EXPORTS: usize = 32;
/// A client that takes nothing for this long loses its export, and frees its place.
const STALL: Duration = Duration::from_secs(60);

/// Whether a browser saves the file or shows it.
#[derive(Clone, Copy)]
pub(super) enum Disposition {
    Attachment,
    Inline,
}

/// Carries chunks from the writing thread to the response. An empty chunk marks the end, so that an export which
/// stops in any other way breaks the connection and never looks complete.
struct Channel {
    sender: mpsc::Sender<Result<Bytes>>,
    runtime: tokio::runtime::Handle,
}

impl Channel {
    fn send(&self, chunk: Result<Bytes>) -> io::Result<()> {
        self.runtime.block_on(self.sender.send_timeout(chunk, STALL)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn write_export(&self, export: Export, format: FileFormat) -> Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, self);
        let written =
            export.write(format, &mut out).and_then(|()| out.flush().map_err(|cause| fault!(Cancelled, "{cause}")));
        // Dropping the writer would send what a failed export has left in its buffer.
        drop(out.into_parts());
        written
    }
}

impl Write for &Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Ok(Bytes::copy_from_slice(bytes))).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) async fn respond(
    app: &App,
    generation: GenerationName,
    export: Export,
    format: FileFormat,
    disposition: Disposition,
) -> Result<Response> {
    export.check(format)?;
    let pass = app.exports.enter(EXPORTS, "exports at a time")?;
    let (sender, mut receiver) = mpsc::channel(4);
    let channel = Channel { sender, runtime: tokio::runtime::Handle::current() };
    std::thread::spawn(move || {
        let written = channel.write_export(export, format);
        drop(pass);
        let _ = channel.send(written.map(|()| Bytes::new()));
    });

    // A failure before the first bytes can still be a proper answer.
    let first = next_chunk(&mut receiver).await?;
    let unfinished = if first.is_empty() { None } else { Some(receiver) };
    let rest = stream::unfold(unfinished, |unfinished| async move {
        let mut receiver = unfinished?;
        let chunk = next_chunk(&mut receiver).await;
        let more_follow = chunk.as_ref().is_ok_and(|bytes| !bytes.is_empty());
        Some((chunk, more_follow.then_some(receiver)))
    });

    let disposition = match disposition {
        Disposition::Attachment => "attachment",
        Disposition::Inline => "inline",
    };
    let disposition = format!("{disposition}; filename=\"{}.{}\"", generation.dataset, format.extension());
    let headers = [
        (header::CONTENT_TYPE, media_type(format).to_owned()),
        (header::CONTENT_DISPOSITION, disposition),
        (HeaderName::from_static("liveset-generation"), generation.to_string()),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response())
}

async fn next_chunk(receiver: &mut mpsc::Receiver<Result<Bytes>>) -> Result<Bytes> {
    match receiver.recv().await {
        Some(chunk) => chunk,
        None => bail!(Internal, "the export stopped early"),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wanted {
    /// csv (the default), tsv, xlsx, ndjson, json or parquet.
    #[param(value_type = Option<String>)]
    format: Option<FileFormat>,
    /// A query as JSON. If it has a group, that is exported in place of the rows.
    query: Option<String>,
    /// Which of several groups.
    group: Option<String>,
    /// Start CSV and TSV with a byte-order mark, for spreadsheets.
    #[serde(alias = "$bom")]
    bom: Option<bool>,
}

/// Export every matching row, or a group, from one generation.
#[utoipa::path(get, path = "/datasets/{key}/export", params(("key" = String, Path), Wanted), responses((status = 200, content(("*/*")))))]
pub(super) async fn export(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    Params(wanted): Params<Wanted>,
) -> Result<Response> {
    let text = wanted.query.unwrap_or_default();
    let budget = app.service.live.budget();
    reserve_for_parsing(text.as_bytes(), &budget).under("query")?;
    let query: Query = parse_json(text.as_bytes()).under("query")?;
    let planned = app.querying(budget, move |live, budget| {
        let prepared = live.prepare(&live.snapshot(), &key, query, &caller, budget)?;
        let generation = prepared.generation().name.clone();
        Ok((generation, prepared.export(wanted.group.as_deref())?))
    });
    let (generation, mut export) = planned.await.map_err(in_query_parameter)?;
    export.byte_order_mark = wanted.bom == Some(true);
    let format = wanted.format.unwrap_or(FileFormat::Csv);
    respond(&app, generation, export, format, Disposition::Attachment).await
}

/// An error that has a place in the query has it within the parameter `query`.
fn in_query_parameter(error: Error) -> Error {
    if error.path.is_empty() { error } else { error.under("query") }
}
