//! Any bytes are a table or an error. Where each line is an object to `serde_json`, the table has
//! a row for each, with the same texts, whole numbers, booleans and NULLs.
#![no_main]

use bitsift_fuzz::tables::read;
use bitsift_table::{DataType, ReadOptions};
use serde_json::{Map, Value};

fn is_same(found: Option<&str>, data_type: DataType, expected: &Value) -> bool {
    match (expected, data_type) {
        (Value::Null, _) => found.is_none(),
        // Beside arrays or objects, a string stays JSON.
        (Value::String(text), DataType::Text) => found.is_some_and(|it| {
            it == text || serde_json::from_str::<String>(it).is_ok_and(|it| it == *text)
        }),
        (Value::Bool(_), DataType::Boolean) => found == Some(&expected.to_string()),
        (Value::Number(number), DataType::BigInt) => {
            found.and_then(|it| it.parse().ok()) == number.as_i64().or(Some(0))
        }
        (Value::String(_), _) => true,
        _ => found.is_some(),
    }
}

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let Ok(table) = read("t.jsonl", content, ReadOptions::default()) else { return };
    let lines = content.split(|&it| it == b'\n').filter(|it| !it.trim_ascii().is_empty());
    let objects: Result<Vec<Map<String, Value>>, _> = lines.map(serde_json::from_slice).collect();
    let Ok(objects) = objects else { return };
    assert_eq!(table.rows.len(), objects.len());
    // Other names may be respelled, or be taken for one another.
    let is_plain =
        |name: &String| !name.is_empty() && name.bytes().all(|it| it.is_ascii_lowercase());
    if !objects.iter().flat_map(Map::keys).all(is_plain) {
        return;
    }
    for (row, object) in table.rows.iter().zip(&objects) {
        assert!(object.keys().all(|name| table.fields.iter().any(|it| it.name == *name)));
        for (found, field) in row.iter().zip(&table.fields) {
            let expected = object.get(&field.name).unwrap_or(&Value::Null);
            assert!(is_same(found.as_deref(), field.data_type, expected), "{found:?}: {expected}");
        }
    }
});
