//! `match`.

use std::io::Write;
use std::path::PathBuf;

use bitsift_io::lines::{Chunk, excerpt};
use rayon::prelude::*;

use crate::keys::{KeyOptions, Keys};
use crate::saved::bitmap::Opened;
use crate::saved::sketch::{self, ColumnType};
use crate::{report, saved};

#[derive(clap::Args)]
pub struct Arguments {
    /// The saved structure
    saved: PathBuf,
    /// Files to filter [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the lines whose key is not in it
    #[arg(short = 'v', long = "invert-match")]
    invert: bool,
    /// Print only the number of lines
    #[arg(short, long)]
    count: bool,
    #[command(flatten)]
    from: saved::From,
    #[command(flatten)]
    column: ColumnType,
    #[command(flatten)]
    keys: KeyOptions,
}

#[derive(Default)]
struct Matches {
    text: Vec<u8>,
    count: u64,
    /// Lines with no key that could be a member, and where the first one is.
    misfits: u64,
    first_misfit: Option<String>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    saved::check_one_standard_input(&arguments.saved, &arguments.files)?;
    let (file, mut spare) = (arguments.from.open(&arguments.saved)?, Vec::new());
    let Some(sketch::Opened { sketch, .. }) = sketch::Opened::new(&file)? else {
        let Opened { kind, members, .. } = Opened::new(&file, &mut spare)?;
        let test = |keys: &[u64], found: &mut Vec<bool>| {
            found.extend(keys.iter().map(|&key| members.contains(key)))
        };
        return print(
            &arguments,
            |key| kind.member(key),
            test,
            &format!("the bitmap holds {}", kind.name()),
        );
    };
    let Some(filter) = sketch.as_filter() else {
        anyhow::bail!(
            "{} is a {}, which has no members; `match` takes a filter or a bitmap",
            file.name.display(),
            sketch.kind()
        );
    };
    let hasher = arguments.column.hasher_of(&sketch)?;
    print(
        &arguments,
        |key| hasher.hash(key),
        |hashes, found| filter.contains_hashes(hashes, found),
        "they have no such key",
    )
}

/// `encode` makes of a key what `test` takes. Where it cannot, `reason` says why.
fn print(
    arguments: &Arguments,
    encode: impl Fn(&[u8]) -> Option<u64> + Sync,
    test: impl Fn(&[u64], &mut Vec<bool>) + Sync,
    reason: &str,
) -> anyhow::Result<()> {
    let (Keys { mut reader, rule }, line_end) =
        (arguments.keys.open(&arguments.files), arguments.keys.format().line_end());
    let filter = |chunk: &Chunk| {
        let mut matches = Matches::default();
        // Parsing all keys first lets the lookups, which miss the cache, overlap.
        let keys: Vec<Option<u64>> = chunk.lines().map(|line| encode(rule.key(line)?)).collect();
        let mut found = Vec::new();
        test(&keys.iter().map(|key| key.unwrap_or(0)).collect::<Vec<_>>(), &mut found);
        for ((number, line), (key, found)) in
            (chunk.first_line..).zip(chunk.lines()).zip(keys.iter().zip(found))
        {
            if key.is_none() && !line.is_empty() {
                matches.misfits += 1;
                let place = || {
                    format!(
                        "{}, line {number}: {}",
                        chunk.name.display(),
                        excerpt(rule.key(line).unwrap_or(line))
                    )
                };
                matches.first_misfit.get_or_insert_with(place);
            }
            if (found && key.is_some()) != arguments.invert {
                matches.count += 1;
                if !arguments.count {
                    matches.text.extend_from_slice(line);
                    matches.text.push(line_end);
                }
            }
        }
        matches
    };

    let (mut all, mut output) = (Matches::default(), std::io::stdout().lock());
    while let Some(wave) = reader.next_wave()? {
        for matches in wave.par_iter().map(filter).collect::<Vec<_>>() {
            output.write_all(&matches.text)?;
            (all.count, all.misfits) = (all.count + matches.count, all.misfits + matches.misfits);
            all.first_misfit = all.first_misfit.or(matches.first_misfit);
        }
        output.flush()?;
    }
    if arguments.count {
        writeln!(output, "{}", all.count)?;
    }
    if let Some(first) = all.first_misfit {
        let hint = if rule.field_number().is_none() { " (-f picks a field)" } else { "" };
        let lines = report::counted(all.misfits, "line");
        report::notice(format_args!(
            "{lines} could not match, as {reason}; the first is {first}{hint}"
        ));
    }
    Ok(())
}
