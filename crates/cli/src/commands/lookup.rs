use std::io::Write;
use std::path::PathBuf;

use bitsift_io::lines::Chunk;
use bitsift_io::lines::numeric::write_integer;
use rayon::prelude::*;

use crate::keys::{self, KeyOptions, Keys};
use crate::saved::{self, sketch};

#[derive(clap::Args)]
pub struct Arguments {
    /// A saved count-min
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
    let Some(sketch::Sketch::CountMin(counts)) =
        sketch::Opened::new(&file)?.map(|opened| opened.sketch)
    else {
        anyhow::bail!(
            "{} is not a count-min; `match` asks filters and bitmaps, and `list` shows a top-k",
            file.name.display()
        );
    };
    let Keys { mut reader, rule } = options.open(&files);
    let answer = |chunk: &Chunk| {
        let (mut text, mut lacking) = (Vec::new(), chunk.line_count as u64);
        for key in chunk.lines().filter_map(|line| rule.key(line)) {
            text.extend_from_slice(key);
            text.push(b'\t');
            write_integer(counts.estimate(key), &mut text);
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
