//! One column of unsigned integers as a portable Roaring bitmap.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use bitsift_table::{Answer, Value};
use rayon::prelude::*;

use crate::report;
use crate::saved::Format;
use crate::saved::bitmap::{Collector, KeyKind};

/// Returns what the user should know.
pub fn write(
    mut answer: Answer,
    memory: Option<u64>,
    temporary: PathBuf,
    output: &mut dyn Write,
) -> anyhow::Result<Option<String>> {
    match answer.fields() {
        [only] if only.data_type.scale() == Some(0) => {}
        [only] => bail!(
            "a roaring bitmap holds unsigned integers, and the selected column is {}",
            only.data_type
        ),
        fields => {
            bail!("a roaring bitmap holds one column, and the query selects {}", fields.len())
        }
    }
    let memory = memory.unwrap_or_else(bitsift_io::default_memory);
    let mut set = Collector::new(Some(memory), temporary);
    let (mut members, mut nulls, batch_size) = (Vec::new(), 0, set.batch_size());
    let mut flush = |members: &mut Vec<u64>| {
        members.par_sort_unstable();
        set.add_sorted(members).map(|()| members.clear())
    };
    while let Some(batch) = answer.next() {
        let batch = batch?;
        for row in 0..batch.rows() {
            let Value::Integer(number) = batch.value(row, 0) else {
                nulls += 1;
                continue;
            };
            let misfit = |_| {
                anyhow!("a roaring bitmap holds unsigned 64-bit integers, and {number} is not one")
            };
            members.push(u64::try_from(number).map_err(misfit)?);
        }
        if members.len() >= batch_size {
            answer.release_pages();
            flush(&mut members)?;
        }
    }
    flush(&mut members)?;
    let mut output = BufWriter::new(output);
    set.write(KeyKind::Integers, Format::Roaring, &mut output)?;
    output.flush()?;
    Ok((nulls > 0).then(|| format!("the bitmap leaves out {}", report::counted(nulls, "NULL"))))
}
