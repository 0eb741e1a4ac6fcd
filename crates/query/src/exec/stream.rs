//! A pipeline's rows, a few morsels at a time as they are asked for.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, mpsc};

use bitsift_value::{Batch, Error, Result};

use super::chunk::CHUNK_ROWS;
use super::pipeline::{Pipeline, Worker};
use crate::expr::Expr;
use crate::runtime::{Batches, Runtime};

/// Only a join or an `unnest` makes so many rows of one morsel.
const MOST_HELD_ROWS: usize = CHUNK_ROWS + 1;
const STACK_BYTES: usize = 8 << 20;

struct Stream {
    pipeline: Pipeline,
    outputs: Vec<Expr>,
    runtime: Arc<Runtime>,
}

pub(super) fn stream(pipeline: Pipeline, outputs: Vec<Expr>, runtime: Arc<Runtime>) -> Batches {
    let (morsels, stream) = (pipeline.morsels(), Arc::new(Stream { pipeline, outputs, runtime }));
    if stream.pipeline.is_spilled() {
        return stream.side_by_side(0..morsels);
    }
    let wave = if morsels > 1 { 2 * rayon::current_num_threads() } else { 1 };
    Box::new((0..morsels).step_by(wave).flat_map(move |first| {
        let (morsels, most) = (first..morsels.min(first + wave), MOST_HELD_ROWS as u64);
        match stream.pipeline.batches(morsels.clone(), &stream.outputs, most, &stream.runtime) {
            Ok(found) => stream.clone().complete(found),
            Err(Error::Memory(_)) => stream.clone().side_by_side(morsels),
            Err(error) => failed(error),
        }
    }))
}

fn failed(error: Error) -> Batches {
    Box::new(std::iter::once(Err(error)))
}

impl Stream {
    /// `found`, with all the rows of the morsels that were cut short.
    fn complete(self: Arc<Self>, found: Vec<(usize, Batch)>) -> Batches {
        let mut found = found.into_iter().peekable();
        let morsels = std::iter::from_fn(move || {
            let morsel = found.peek()?.0;
            let own: Vec<Batch> =
                std::iter::from_fn(|| found.next_if(|it| it.0 == morsel).map(|it| it.1)).collect();
            Some(match own.iter().map(|batch| batch.rows).sum() {
                ..MOST_HELD_ROWS => Box::new(own.into_iter().map(Ok)),
                _ => self.clone().one_by_one(morsel).unwrap_or_else(failed),
            })
        });
        Box::new(morsels.flatten())
    }

    /// The rows of `morsels` that are too large to hold. The next few are started ahead.
    fn side_by_side(self: Arc<Self>, morsels: Range<usize>) -> Batches {
        let (threads, mut started) = (self.pipeline.threads(&self.runtime), VecDeque::new());
        let mut each =
            morsels.map(move |morsel| self.clone().one_by_one(morsel).unwrap_or_else(failed));
        let next = move || {
            started.extend(each.by_ref().take(threads - started.len()));
            started.pop_front()
        };
        Box::new(std::iter::from_fn(next).flatten())
    }

    /// Runs a morsel on a thread of its own, which waits after each chunk until that has been taken.
    fn one_by_one(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        let (sender, receiver) = mpsc::sync_channel(0);
        let cancel = self.runtime.cancel.clone();
        let run = move || {
            self.pipeline.run(morsel, &mut Worker::default(), &self.runtime, &mut |chunk| {
                let columns =
                    chunk.evaluate_all(&self.outputs, &Vec::from_iter(0..chunk.rows as u32))?;
                Ok(sender.send(Batch { columns, rows: chunk.rows }).is_ok())
            })
        };
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || cancel.apply(run));
        let thread =
            thread.map_err(|cause| Error::query(format!("no thread could be started: {cause}")))?;
        let outcome = std::iter::once_with(|| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        Ok(Box::new(receiver.into_iter().map(Ok).chain(outcome.filter_map(Result::err).map(Err))))
    }
}
