mod links;
mod rows;

use std::io::BufWriter;
use std::path::PathBuf;

use bitsift_table::Value::{Integer, Text};
use bitsift_tree::hierarchy::{Closure, Hierarchy, NestedSet, Paths};

use self::rows::{Format, Rows, Shape};
use crate::source::FileOptions;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Encoding {
    /// id, lft, rgt, depth
    NestedSet,
    /// id, path, depth
    Path,
    /// ancestor, descendant, depth
    Closure,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A data file or an index with a row for each node
    file: PathBuf,
    /// The column of ids
    #[arg(long, value_name = "COL")]
    id: String,
    /// The column of their parents, which is empty for a root
    #[arg(long, value_name = "COL")]
    parent: String,
    /// What to turn it into
    #[arg(id = "as", long = "as", value_name = "ENCODING")]
    encoding: Encoding,
    /// How to print it
    #[arg(long, default_value = "csv")]
    format: Format,
    /// The table that the SQL script makes
    #[arg(long = "table", value_name = "NAME", default_value = "tree")]
    name: String,
    #[command(flatten)]
    table: FileOptions,
}

pub fn run(
    Arguments { file, id, parent, encoding, format, name, table }: Arguments,
) -> anyhow::Result<()> {
    let links = links::read(&file, [&id, &parent], table, format == Format::Sql)?;
    let shape = match encoding {
        Encoding::NestedSet => Shape {
            texts: &["id"],
            numbers: &["lft", "rgt", "depth"],
            key: "id",
            indexed: &["lft", "rgt"],
        },
        Encoding::Path => {
            Shape { texts: &["id", "path"], numbers: &["depth"], key: "id", indexed: &["path"] }
        }
        Encoding::Closure => Shape {
            texts: &["ancestor", "descendant"],
            numbers: &["depth"],
            key: "ancestor, descendant",
            indexed: &["descendant"],
        },
    };
    let mut rows = Rows::new(shape, format, &name, BufWriter::new(std::io::stdout().lock()));
    let number = |number: usize| Integer(number as _);
    match encoding {
        Encoding::NestedSet => {
            NestedSet::from_parent_pointers(&links)?.rows().iter().try_for_each(|it| {
                rows.write(&[Text(&it.id), number(it.left), number(it.right), number(it.depth)])
            })
        }
        Encoding::Path => Paths::for_each_row(&links, |id, path, depth| {
            rows.write(&[Text(id), Text(path), number(depth)])
        }),
        Encoding::Closure => Closure::for_each_row(&links, |above, below, depth| {
            rows.write(&[Text(above), Text(below), number(depth)])
        }),
    }?;
    rows.finish()
}
