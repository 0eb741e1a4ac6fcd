use std::io::Write;
use std::path::PathBuf;

use bitsift_io::lines::Chunk;
use bitsift_io::lines::numeric::write_integer;
use rayon::prelude::*;

use crate::keys::{self, KeyOptions, Keys};
use crate::saved::{self, Structure, sketch};

#[derive(clap::Args)]
pub struct Arguments {
    /// A saved count-min, networks or words
    saved: PathBuf,
    /// Files with a key on each line [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    keys: KeyOptions,
}

pub fn run(Arguments { saved: path, files, keys: options }: Arguments) -> anyhow::Result<()> {
    saved::check_one_standard_input(&path, &files)?;
    let file = saved::From::default().open(&path)?;
    match file.structure()? {
        Structure::Sketch(sketch::Opened { sketch: sketch::Sketch::CountMin(counts), .. }) => {
            print(&files, &options, |key, text| write_integer(counts.estimate(key), text))
        }
        Structure::Words(words) => print(&files, &options, |key, text| {
            text.extend(words.get(key).map(|weight| weight.to_string()).unwrap_or_default().bytes())
        }),
        Structure::Networks(known) => print(&files, &options, |key, text| {
            match bitsift_io::lines::logged_address(key).and_then(|address| known.lookup(address)) {
                Some((network, [])) => text.extend(network.to_string().bytes()),
                Some((_, label)) => text.extend_from_slice(label),
                None => {}
            }
        }),
        other => Err(file.unsuited(&other, "`lookup` takes a count-min, networks or words, `match` asks filters and bitmaps, and `list` shows a top-k")),
    }
}

fn print(
    files: &[PathBuf],
    options: &KeyOptions,
    look_up: impl Fn(&[u8], &mut Vec<u8>) + Sync,
) -> anyhow::Result<()> {
    let Keys { mut reader, rule } = options.open(files)?;
    let answer = |chunk: &Chunk| {
        let (mut text, mut lacking) = (Vec::new(), chunk.line_count as u64);
        for key in chunk.lines().filter_map(|line| rule.key(line)) {
            text.extend_from_slice(key);
            text.push(b'\t');
            look_up(key, &mut text);
            text.push(options.format().line_end());
            lacking -= 1;
        }
        (text, lacking)
    };
    let (mut output, mut skipped) = (std::io::stdout().lock(), 0);
    while let Some(wave) = reader.next_wave()? {
        for (text, lacking) in wave.par_iter().map(answer).collect::<Vec<_>>() {
            output.write_all(&text)?;
            skipped += lacking;
        }
        output.flush()?;
    }
    keys::report_skipped(skipped, &rule);
    Ok(())
}
