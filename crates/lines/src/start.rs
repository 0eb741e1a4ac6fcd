//! Sets a job's parts up, and runs it.

use std::io::Write;
use std::path::Path;

use bitsift_io::lines::LineReader;

use crate::budget::Budget;
use crate::context::Context;
use crate::plan::Plan;
use crate::sink::Sink;
use crate::temporary::Temporary;
use crate::{Job, Options, Result, Summary, extremes, sets};

impl Job {
    /// Runs on `inputs`, where `-` or none at all is standard input, and writes a line for each key.
    ///
    /// Plain [`Uniq`](Job::Uniq) flushes a pipe's new keys as they arrive, for as long as all fit in memory.
    pub fn run(
        self,
        inputs: &[impl AsRef<Path>],
        options: &Options,
        output: &mut (dyn Write + Send),
    ) -> Result<Summary> {
        self.run_within(Budget::new(options.memory)?, inputs, options, output)
    }

    pub(crate) fn run_within(
        self,
        budget: Budget,
        inputs: &[impl AsRef<Path>],
        options: &Options,
        output: &mut (dyn Write + Send),
    ) -> Result<Summary> {
        let temporary =
            Temporary::new(options.temporary.clone().unwrap_or_else(std::env::temp_dir));
        // A mistyped directory should not come to light only at the first spill.
        if options.temporary.is_some() {
            temporary.create()?;
        }
        let context = Context { rule: &options.rule, budget, temporary };
        let reader = LineReader::for_keys(inputs, options.format, budget.reading, &options.rule);
        let plan = Plan::new(self, inputs, options);
        let sink = Sink::output(output, plan.encoding);
        let skipped = match self {
            Job::Largest(count) => extremes::run(reader, true, count, &context, &sink)?,
            Job::Smallest(count) => extremes::run(reader, false, count, &context, &sink)?,
            _ => sets::run(reader, plan, &context, &sink)?,
        };
        sink.flush()?;
        Ok(Summary { distinct: sink.counted(), skipped, spilled: context.temporary.written() })
    }
}
