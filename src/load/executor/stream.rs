//! Streams a source's rows: one thread reads, others type, and the caller takes the batches in order.

use std::sync::mpsc::sync_channel;

use crate::model::{Cancel, Code, Error, Result};
use crate::source::{Purpose, RawBatch, Sink, Typed, Typer};

const MOST_TYPING_THREADS: usize = 8;

/// Gives a query's or a file's rows to a sink.
pub(super) type Producer<'p> = Box<dyn FnOnce(&mut Sink) -> Result<()> + Send + 'p>;

/// Why a reading of the source has ended early.
pub(super) enum Stop {
    /// A later value has changed the type that earlier ones were given, or the reader has to start over.
    ReadAgain,
    Failed(Error),
}

impl From<Error> for Stop {
    /// A reader asks to start over with the code `Interrupted`.
    fn from(error: Error) -> Self {
        if error.code == Code::Interrupted { Self::ReadAgain } else { Self::Failed(error) }
    }
}

impl Stop {
    /// Changes the error, if it is one.
    pub(super) fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(change(error)),
            Self::ReadAgain => Self::ReadAgain,
        }
    }
}

/// Makes the last decisions about types, and gives the notes that go with them.
pub(super) fn settle_types(typer: &Typer) -> Result<Vec<String>, Stop> {
    let notes = typer.settle()?;
    if typer.is_overturned() { Err(Stop::ReadAgain) } else { Ok(notes) }
}

/// Gives the number of rows read. At most a few batches are in memory, since a slow `consume` holds the reader back.
pub(super) fn typed_batches(
    typer: &Typer,
    cancel: &Cancel,
    purpose: Purpose,
    produce: Producer,
    mut consume: impl FnMut(Typed) -> Result<()>,
) -> Result<u64, Stop> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_TYPING_THREADS);
    let rows = std::thread::scope(|scope| -> Result<u64> {
        let (sender, receiver) = sync_channel(threads.saturating_sub(2));
        let reader = scope.spawn(move || {
            let mut start_typing = |raw: RawBatch| {
                let matched = typer.match_columns(raw, purpose)?;
                let typing = scope.spawn(move || typer.read(matched));
                sender.send(typing).map_err(|_| fault!(Cancelled, "the load has stopped"))
            };
            produce(&mut Sink::new(cancel, &mut start_typing))
        });
        let mut rows = 0;
        for typing in receiver {
            let typed = typing.join().map_err(Error::from_panic)?;
            rows += (typed.batch.rows + typed.rejected.len()) as u64;
            // Once a type is overturned the rest is still read, so that one more reading is enough.
            if !typer.is_overturned() {
                consume(typed)?;
            }
        }
        reader.join().map_err(Error::from_panic)??;
        Ok(rows)
    })?;
    if typer.is_overturned() {
        settle_types(typer)?;
    }
    Ok(rows)
}

/// All the rows as text, for a query that has few.
pub(super) fn text_batches(cancel: &Cancel, produce: Producer) -> Result<Vec<RawBatch>> {
    let mut batches = Vec::new();
    let mut keep = |batch: RawBatch| {
        batches.push(batch);
        Ok(())
    };
    produce(&mut Sink::new(cancel, &mut keep))?;
    Ok(batches)
}

pub(super) fn count_rows(batches: &[RawBatch]) -> u64 {
    batches.iter().map(|batch| batch.rows() as u64).sum()
}
