//! `match`.

use std::io::Write;
use std::path::PathBuf;

use bitsift_bitmap::Level;
use bitsift_io::lines::{Chunk, excerpt, numeric};
use rayon::prelude::*;

use crate::keys::{KeyOptions, Keys};
use crate::report;
use crate::saved::bitmap::Opened;
use crate::saved::sketch::{self, ColumnType};
use crate::saved::{self, Structure};

#[derive(clap::Args)]
#[command(mut_arg("types", crate::keys::as_column_type))]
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
    let file = arguments.from.open(&arguments.saved)?;
    match &file.structure()? {
        Structure::Bitmap(Opened { kind, members, .. }) => print(
            &arguments,
            |key| kind.member(key),
            |keys, found| found.extend(keys.iter().map(|&key| members.contains(key))),
            &format!("the bitmap holds {}", kind.name()),
        ),
        Structure::Sketch(sketch::Opened { sketch, .. })
            if let Some(filter) = sketch.as_filter() =>
        {
            let hasher = arguments.column.hasher_of(sketch)?;
            print(
                &arguments,
                |key| hasher.hash(key),
                |hashes, found| filter.contains_hashes(hashes, found),
                "they have no such key",
            )
        }
        Structure::Words(words) => print(
            &arguments,
            |key| Some(words.get(key).is_some()),
            |known, found| found.extend(known),
            "they have no such key",
        ),
        Structure::Networks(known) => print(
            &arguments,
            bitsift_io::lines::logged_address,
            |addresses, found| found.extend(addresses.iter().map(|&it| known.contains(it))),
            "they have no IP address as their key",
        ),
        other => Err(file.unsuited(
            other,
            "it has no members, and `match` takes a filter, a bitmap, words or networks",
        )),
    }
}

/// `encode` makes of a key what `test` takes. Where it cannot, `reason` says why.
fn print<K>(
    arguments: &Arguments,
    encode: impl Fn(&[u8]) -> Option<K> + Sync,
    test: impl Fn(&[K], &mut Vec<bool>) + Sync,
    reason: &str,
) -> anyhow::Result<()> {
    let (Keys { mut reader, rule }, line_end) =
        (arguments.keys.open(&arguments.files)?, arguments.keys.format().line_end());
    let filter = |chunk: &Chunk| {
        // Parsing all keys first lets the lookups, which miss the cache, overlap.
        let (mut lines, mut keys) =
            (Vec::with_capacity(chunk.line_count), Vec::with_capacity(chunk.line_count));
        let (mut keyless, mut found) = (Vec::new(), Vec::new());
        chunk.lines().for_each(|line| lines.push(line));
        Level::active().run(
            #[inline(always)]
            || {
                for (at, line) in lines.iter().enumerate() {
                    match rule.key(line).and_then(&encode) {
                        Some(key) => keys.push(key),
                        None => keyless.push(at),
                    }
                }
            },
        );
        test(&keys, &mut found);
        if !keyless.is_empty() {
            let (mut keyed, mut keyless) = (found.into_iter(), keyless.iter().peekable());
            found = (0..lines.len())
                .map(|at| keyless.next_if_eq(&&at).is_none() && keyed.next() == Some(true))
                .collect();
        }
        let mut misfits = keyless.iter().filter(|&&at| !lines[at].is_empty()).peekable();
        let first_misfit = misfits.peek().map(|&&at| {
            let (name, key) =
                (chunk.name.display(), excerpt(rule.key(lines[at]).unwrap_or(lines[at])));
            format!("{name}, line {}: {key}", chunk.first_line + at as u64)
        });
        let (misfits, mut count, mut text) = (misfits.count() as u64, 0, Vec::new());
        // With no branch, which would be a toss-up.
        for (at, found) in found.into_iter().enumerate() {
            lines[count] = lines[at];
            count += usize::from(found != arguments.invert);
        }
        for line in &lines[..if arguments.count { 0 } else { count }] {
            numeric::append(line, &mut text);
            text.push(line_end);
        }
        Matches { text, count: count as u64, misfits, first_misfit }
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
        let hint = if rule.is_whole_line() { " (-f picks a field)" } else { "" };
        let lines = report::counted(all.misfits, "line");
        report::notice(format_args!(
            "{lines} could not match, as {reason}; the first is {first}{hint}"
        ));
    }
    Ok(())
}
