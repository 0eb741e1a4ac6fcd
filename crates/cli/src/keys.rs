//! The options of every command that reads keys from lines, or from a column.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use bitsift_io::lines::{KeyRule, LineFormat, LineReader, ReadLimits};
use bitsift_table::{ColumnKeys, ReadOptions};
use clap::{Arg, ArgGroup};

use crate::arguments::WrongUsage;
use crate::report;
use crate::source::Reading;

#[derive(clap::Args)]
#[command(next_help_heading = "Lines and keys")]
#[command(group = ArgGroup::new("picked").args(["field", "column"]))]
// Of a table too, it is given as -d.
#[command(mut_arg("delimiter", |it| it.long("table-delimiter").hide(true)))]
pub struct KeyOptions {
    /// The keys are this column of data files or indexes, without its NULLs
    #[arg(long, value_name = "NAME", conflicts_with = "raw")]
    column: Option<String>,
    /// The key is this field, from 1, and not the whole line
    #[arg(short, long, value_name = "FIELD", value_parser = field)]
    field: Option<u32>,
    /// What separates fields; tab for a tab [default: runs of blanks; for --column, detected]
    #[arg(short = 'd', long = "delimiter", value_name = "DELIMITER", allow_hyphen_values = true, value_parser = delimiter)]
    separator: Option<String>,
    /// Keep a CR before LF, and a byte-order mark, as part of the line, and split quoted fields as cut does
    #[arg(long)]
    raw: bool,
    /// NUL ends a line, in and out
    #[arg(short, long = "zero-terminated")]
    zero: bool,
    #[command(flatten)]
    reading: Reading,
    #[arg(skip)]
    pub job: JobSettings,
}

/// What a job asks of the reading of a column.
#[derive(Default)]
pub struct JobSettings {
    /// Whether it takes values, and not their spellings.
    pub is_typed: bool,
    /// Whether it has one input, and nothing else to compare that with.
    pub is_alone: bool,
    pub memory: Option<u64>,
    pub temporary: Option<PathBuf>,
}

/// For the commands in which `--type` is that of a Parquet filter's keys.
pub fn as_column_type(types: Arg) -> Arg {
    types.long("column-type")
}

fn field(text: &str) -> Result<u32, &'static str> {
    let number = text.parse().ok().filter(|&number| number > 0);
    number.ok_or("fields are numbered from 1; --column takes a name")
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

    pub fn has_column(&self) -> bool {
        self.column.is_some()
    }

    pub fn rule(&self) -> Result<KeyRule> {
        let delimiter = self.separator.as_deref().map(str::as_bytes);
        let Some(name) = &self.column else {
            if self.reading != Reading::default() {
                let problem = "--header, --skip and the other options for reading data files go with --column";
                bail!(WrongUsage(problem.into()));
            } else if delimiter.is_some() && self.field.is_none() {
                let problem = "-d says what separates fields, and goes with --field or --column; uniq --repeated prints the keys that repeat";
                bail!(WrongUsage(problem.into()));
            }
            let of_field = |field| KeyRule::field(field as usize, delimiter);
            return Ok(self.field.map_or_else(KeyRule::default, of_field));
        };
        let mut read: ReadOptions = self.reading.clone().options();
        match delimiter {
            None => {}
            Some(&[byte]) => read.delimiter = Some(byte),
            Some(_) => bail!(WrongUsage("with --column, -d is one ASCII character, or tab".into())),
        }
        Ok(KeyRule::column(ColumnKeys {
            is_typed: self.job.is_typed,
            is_alone: self.job.is_alone,
            read,
            memory: self.job.memory,
            temporary: self.job.temporary.clone(),
            on_notice: Arc::new(|notice| report::notice(notice)),
            ..ColumnKeys::new(name)
        }))
    }

    pub fn open(&self, files: &[PathBuf]) -> Result<Keys> {
        self.open_within(files, ReadLimits::default())
    }

    pub fn open_within(&self, files: &[PathBuf], limits: ReadLimits) -> Result<Keys> {
        let rule = self.rule()?;
        Ok(Keys { reader: LineReader::for_keys(files, self.format(), limits, &rule), rule })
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
