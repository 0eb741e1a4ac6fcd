//! Splits texts into lists of tags.

use bitsift_value::{Cell, Column, DataType, Strings, Value, Values, sort_key};

/// Splits each value at `separator`; without one, as [`split_freely`] does.
pub(super) fn split(column: &Column, separator: Option<&str>) -> Column {
    let mut lists = Strings::default();
    let mut add = |text: &str| {
        lists.push_with(|list| match separator {
            Some(separator) => text.split(separator).for_each(|tag| write_tag(tag, list)),
            None => split_freely(text.trim(), list),
        })
    };
    let ids = match &column.values {
        Values::Text { strings, ids } => {
            strings.iter().for_each(|text| add(Cell::Text(text).text()));
            ids.clone()
        }
        _ => {
            column
                .cells()
                .for_each(|cell| add(&Value::of_cell(cell, column.data_type).to_string()));
            (0..column.len() as u32).collect()
        }
    };
    Column::from_texts(
        DataType::Text.list().unwrap_or(DataType::Text),
        lists,
        ids,
        column.nulls().to_vec(),
    )
}

fn write_tag(tag: &str, list: &mut Vec<u8>) {
    if !tag.trim().is_empty() {
        sort_key::write_element(Cell::Text(tag.trim().as_bytes()), list);
    }
}

/// `a,b`, `a;b` and `a|b`; and lists as DuckDB, Python, JSON and PostgreSQL print them.
fn split_freely(text: &str, list: &mut Vec<u8>) {
    let inside = |[open, close]: [char; 2]| text.strip_prefix(open)?.strip_suffix(close);
    if text.starts_with("[\"")
        && let Ok(tags) = serde_json::from_str::<Vec<Option<String>>>(text)
    {
        let cells = tags
            .iter()
            .map(|tag| tag.as_ref().map_or(Cell::Null, |tag| Cell::Text(tag.as_bytes())));
        return cells.for_each(|cell| sort_key::write_element(cell, list));
    }
    let bracketed = inside(['[', ']']).or(inside(['{', '}'])).and_then(elements);
    match bracketed {
        Some(elements) => list.extend(elements),
        None => text.split([',', ';', '|']).for_each(|tag| write_tag(tag, list)),
    }
}

/// The list of what stands between brackets, unless a quote in it is not closed.
fn elements(mut rest: &str) -> Option<Vec<u8>> {
    let mut list = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '\n', ',']);
        let mut characters = rest.chars();
        match characters.next() {
            None => return Some(list),
            Some(quote @ ('\'' | '"')) => {
                let mut tag = String::new();
                while let Some(character) = Some(characters.next()?).filter(|&it| it != quote) {
                    tag.push(if character == '\\' { characters.next()? } else { character });
                }
                sort_key::write_element(Cell::Text(tag.as_bytes()), &mut list);
                rest = characters.as_str();
            }
            Some(_) => {
                let tag;
                (tag, rest) = rest.split_once(',').unwrap_or((rest, ""));
                match tag.trim() {
                    "NULL" | "null" | "None" => sort_key::write_element(Cell::Null, &mut list),
                    tag => write_tag(tag, &mut list),
                }
            }
        }
    }
}
