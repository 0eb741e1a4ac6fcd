//! The options of every command that reads keys from lines.

use std::path::PathBuf;

use bitsift_io::lines::{KeyRule, LineFormat, LineReader, ReadLimits};

use crate::report;

#[derive(clap::Args)]
#[command(next_help_heading = "Lines and keys")]
pub struct KeyOptions {
    /// The key is this field, from 1, and not the whole line
    #[arg(short, long, value_name = "FIELD", value_parser = clap::value_parser!(u32).range(1..))]
    field: Option<u32>,
    /// What separates fields; tab for a tab [default: runs of blanks]
    #[arg(short, long, requires = "field", allow_hyphen_values = true, value_parser = delimiter)]
    delimiter: Option<String>,
    /// Keep a CR before LF, and a byte-order mark, as part of the line, and split quoted fields as cut does
    #[arg(long)]
    raw: bool,
    /// NUL ends a line, in and out
    #[arg(short, long = "zero-terminated")]
    zero: bool,
}

fn delimiter(text: &str) -> Result<String, &'static str> {
    match text {
        "" => Err("it cannot be empty"),
        "tab" | "\\t" => Ok("\t".into()),
        _ => Ok(text.into()),
    }
}

impl KeyOptions {
    pub fn format(&self) -> LineFormat {
        LineFormat { zero: self.zero, raw: self.raw }
    }

    pub fn rule(&self) -> KeyRule {
        let delimiter = self.delimiter.as_deref().map(str::as_bytes);
        self.field.map_or_else(KeyRule::default, |field| KeyRule::field(field as usize, delimiter))
    }

    pub fn open(&self, files: &[PathBuf]) -> Keys {
        self.open_within(files, ReadLimits::default())
    }

    pub fn open_within(&self, files: &[PathBuf], limits: ReadLimits) -> Keys {
        let rule = self.rule();
        Keys { reader: LineReader::for_keys(files, self.format(), limits, &rule), rule }
    }
}

/// Lines, and where their keys are.
pub struct Keys {
    pub reader: LineReader,
    pub rule: KeyRule,
}

impl Keys {
    /// Shows `take` the key of each line that is not `skipped`, and names the line that it refuses.
    pub fn try_for_each(
        mut self,
        skipped: impl Fn(&[u8]) -> bool,
        mut take: impl FnMut(&[u8]) -> Result<(), String>,
    ) -> anyhow::Result<()> {
        let mut lacking = 0;
        while let Some(wave) = self.reader.next_wave()? {
            for chunk in wave {
                for (number, line) in (chunk.first_line..).zip(chunk.lines()) {
                    let fault = |problem| {
                        anyhow::anyhow!("{}, line {number}: {problem}", chunk.name.display())
                    };
                    match self.rule.key(line) {
                        _ if line.trim_ascii_end().contains(&b'\r') => {
                            return Err(fault("it has a CR; only LF and CRLF end a line".into()));
                        }
                        _ if skipped(line) => {}
                        Some(key) => take(key).map_err(fault)?,
                        None => lacking += 1,
                    }
                }
            }
        }
        report_skipped(lacking, &self.rule);
        Ok(())
    }
}

/// Tells of the lines that lacked the key's field.
pub fn report_skipped(lines: u64, rule: &KeyRule) {
    if let (1.., Some(field)) = (lines, rule.field_number()) {
        report::notice(format_args!(
            "skipped {} with no field {field}",
            report::counted(lines, "line")
        ));
    }
}
