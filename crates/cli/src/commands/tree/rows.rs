//! Prints an encoding's rows as CSV, or as a script that makes a table of them.

use std::io::Write;

use anyhow::Result;
use bitsift_table::{Value, print_row};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Sql,
}

/// A table's columns, texts first, its primary key, and the columns that get an index.
pub struct Shape {
    pub texts: &'static [&'static str],
    pub numbers: &'static [&'static str],
    pub key: &'static str,
    pub indexed: &'static [&'static str],
}

pub struct Rows<W> {
    format: Format,
    table: String,
    /// What is not yet written. It holds the heading until the first row, so a refusal prints nothing.
    pending: String,
    ending: String,
    output: W,
}

fn quoted(text: &str, quote: &str) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)))
}

impl<W: Write> Rows<W> {
    pub fn new(
        Shape { texts, numbers, key, indexed }: Shape,
        format: Format,
        name: &str,
        output: W,
    ) -> Self {
        let (table, mut pending, mut ending) =
            (quoted(name, "\""), [texts, numbers].concat().join(",") + "\n", String::new());
        if format == Format::Sql {
            let declared = |names: &[&str], kind: &str| {
                names.iter().map(|it| format!("{it} {kind} NOT NULL, ")).collect::<String>()
            };
            let columns = declared(texts, "TEXT") + &declared(numbers, "INTEGER");
            pending = format!("BEGIN;\nCREATE TABLE {table} ({columns}PRIMARY KEY ({key}));\n");
            let index = |column| {
                format!(
                    "CREATE INDEX {} ON {table} ({column});\n",
                    quoted(&format!("{name}_{column}"), "\"")
                )
            };
            ending = indexed.iter().map(index).collect::<String>() + "COMMIT;\n";
        }
        Rows { format, table, pending, ending, output }
    }

    pub fn write(&mut self, values: &[Value]) -> Result<()> {
        if self.format == Format::Csv {
            print_row(values.iter().cloned(), b',', &mut self.pending);
        } else {
            let constant = |value: &Value| match value {
                Value::Text(text) => quoted(text, "'"),
                number => number.to_string(),
            };
            let constants: Vec<String> = values.iter().map(constant).collect();
            self.pending +=
                &format!("INSERT INTO {} VALUES ({});\n", self.table, constants.join(", "));
        }
        self.output.write_all(self.pending.as_bytes())?;
        self.pending.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        write!(self.output, "{}{}", self.pending, self.ending)?;
        Ok(self.output.flush()?)
    }
}
