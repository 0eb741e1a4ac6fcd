use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use bitsift_tree::{MOST_EDITS, Query};

use crate::saved::{self, Structure};

#[derive(clap::Args)]
#[command(
    after_help = "Words come with the fewest edits first, then the heaviest, then by their bytes."
)]
pub struct Arguments {
    /// A file that `bitsift build words` made
    words: PathBuf,
    /// The prefix to complete, or with --whole-word the word to correct
    prefix: OsString,
    /// How many words to print
    #[arg(short, value_name = "N", default_value_t = 10)]
    k: usize,
    /// Allow up to N characters to be inserted, deleted or replaced [default: 0, or 2 with --whole-word]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=i64::from(MOST_EDITS)))]
    fuzzy: Option<u8>,
    /// Match whole words instead of prefixes, to suggest spellings
    #[arg(long)]
    whole_word: bool,
}

pub fn run(Arguments { words, prefix, k, fuzzy, whole_word }: Arguments) -> anyhow::Result<()> {
    let file = saved::From::default().open(&words)?;
    let words = match file.structure()? {
        Structure::Words(words) => words,
        other => return Err(file.unsuited(&other, "`complete` takes what `build words` made")),
    };
    let edits = fuzzy.unwrap_or(if whole_word { MOST_EDITS } else { 0 });
    let mut output = BufWriter::new(std::io::stdout());
    for found in
        words.complete(&Query { text: prefix.as_encoded_bytes(), count: k, edits, whole_word })?
    {
        output.write_all(&found.word)?;
        output.write_all(b"\n")?;
    }
    Ok(output.flush()?)
}
