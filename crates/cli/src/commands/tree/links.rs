//! Reads a table's ids and parents.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use bitsift_table::{Index, Value, quote_name};
use bitsift_tree::Error;
use bitsift_tree::hierarchy::ParentPointers;

use crate::source::FileOptions;

/// How exports spell a root's parent. Each counts only where it is no id.
const NO_PARENT: [&str; 7] = ["null", "\\n", "na", "n/a", "#n/a", "nan", "none"];

pub fn read(
    file: &Path,
    columns: [&str; 2],
    options: FileOptions,
    for_sql: bool,
) -> Result<ParentPointers> {
    let table = options.with_text_columns(if Index::is_at(file) { &[] } else { &columns });
    let [id, parent] = columns.map(quote_name);
    let (mut links, name) = (Vec::new(), file.display());
    let mut row = 0;
    let index =
        table.open(file).map_err(|error| match error.to_string().strip_prefix("--type: ") {
            Some(problem) => anyhow!("{name}: {problem}"),
            None => error,
        })?;
    let id_type = index.query(&format!("SELECT {id} FROM t LIMIT 0"))?.fields()[0].data_type;
    if id_type.is_float() || id_type.scale() > Some(0) {
        bail!(
            "{name} has {id} as {id_type}, which has lost how ids are spelled; use the data file, or index it with --type {id}=text"
        );
    }
    for batch in index.query(&format!("SELECT {id}::text, {parent}::text FROM t"))? {
        let batch = batch?;
        for at in 0..batch.rows() {
            row += 1;
            match [0, 1]
                .map(|column| batch.value(at, column))
                .map(|it| if it == Value::Null { String::new() } else { it.to_string() })
            {
                [id, parent] if id.is_empty() && parent.is_empty() => {}
                [id, _] if id.is_empty() => bail!("{name}: row {row} has a parent and no id"),
                [id, _] if for_sql && id.contains('\0') => {
                    bail!("{name}: the id in row {row} has a NUL, which SQL text cannot hold")
                }
                link => links.push(link),
            }
        }
    }
    let ids: HashSet<&str> = links.iter().map(|[id, _]| id.as_str()).collect();
    let resolved = links.iter().map(|[id, parent]| {
        let parent = match parent.strip_suffix(".0") {
            _ if ids.contains(parent.as_str()) => Some(parent.as_str()),
            // Data frames turn a column of integers with gaps into floats.
            Some(whole) if ids.contains(whole) => Some(whole),
            _ if parent.is_empty()
                || NO_PARENT.iter().any(|it| it.eq_ignore_ascii_case(parent)) =>
            {
                None
            }
            _ => Some(parent.as_str()),
        };
        (id.as_str(), parent)
    });
    ParentPointers::from_links(resolved).map_err(|error| match error {
        Error::MissingParent { .. } => {
            anyhow!("{name}: {error}; if that marks a root, name it with --null")
        }
        _ => anyhow!("{name}: {error}"),
    })
}
