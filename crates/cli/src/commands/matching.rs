//! `match`.

use std::io::Write;
use std::path::{Path, PathBuf};

use bitsift_io::lines::{Chunk, excerpt};
use rayon::prelude::*;

use crate::arguments::WrongUsage;
use crate::keys::{KeyOptions, Keys};
use crate::saved::bitmap::Opened;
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
    let is_standard = |path: &PathBuf| path == Path::new("-");
    if is_standard(&arguments.saved)
        && (arguments.files.is_empty() || arguments.files.iter().any(is_standard))
    {
        anyhow::bail!(WrongUsage(
            "the structure and the lines cannot both come from standard input".into()
        ));
    }
    let (file, mut spare) = (arguments.from.open(&arguments.saved)?, Vec::new());
    let Opened { kind, members, .. } = Opened::new(&file, &mut spare)?;
    let (Keys { mut reader, rule }, line_end) =
        (arguments.keys.open(&arguments.files), arguments.keys.format().line_end());
    let filter = |chunk: &Chunk| {
        let mut matches = Matches::default();
        // Parsing all keys first lets the lookups, which miss the cache, overlap.
        let keys: Vec<Option<u64>> =
            chunk.lines().map(|line| kind.member(rule.key(line)?)).collect();
        let found: Vec<bool> =
            keys.iter().map(|key| key.is_some_and(|key| members.contains(key))).collect();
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
            if found != arguments.invert {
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
            "{lines} could not match, as the bitmap holds {}; the first is {first}{hint}",
            kind.name()
        ));
    }
    Ok(())
}
