//! One column of unsigned integers as a portable Roaring bitmap.

use std::io::{BufWriter, Write};

use anyhow::{anyhow, bail};
use bitsift_bitmap::Roaring64;
use bitsift_table::{Answer, Value};

use crate::report;

pub fn write(answer: Answer, output: &mut dyn Write) -> anyhow::Result<()> {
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
    let (mut set, mut members, mut nulls) = (Roaring64::new(), Vec::new(), 0);
    for batch in answer {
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
        set.extend(members.drain(..));
    }
    set.optimize();
    if nulls > 0 {
        report::notice(format_args!("the bitmap leaves out {}", report::counted(nulls, "NULL")));
    }
    let mut output = BufWriter::new(output);
    set.write_narrowest_to(&mut output)?;
    Ok(output.flush()?)
}
