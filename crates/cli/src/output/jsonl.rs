//! One JSON object a line. Numbers keep all their digits; NaN and the infinities, which JSON
//! lacks, are strings.

use std::io::Write;

use bitsift_table::{Answer, Value, unique_names};

pub fn write(answer: Answer, output: &mut dyn Write) -> anyhow::Result<()> {
    let names: Vec<&str> = answer.fields().iter().map(|field| field.name.as_str()).collect();
    let keys: Vec<String> = unique_names(&names).iter().map(|name| quote(name) + ":").collect();
    super::write_rows(String::new(), answer, output, |batch, row, line| {
        line.push('{');
        for (key, value) in keys.iter().zip(batch.row(row)) {
            line.push_str(key);
            print_value(value, line);
            line.push(',');
        }
        line.pop();
        line.push_str("}\n");
    })
}

fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("any text is a JSON string")
}

fn print_value(value: Value, line: &mut String) {
    match value {
        Value::Null => line.push_str("null"),
        Value::Text(text) => line.push_str(&quote(text)),
        Value::Boolean(_) | Value::Integer(_) | Value::Decimal { .. } => value.write(line),
        Value::Real(number) if number.is_finite() => value.write(line),
        Value::Double(number) if number.is_finite() => value.write(line),
        _ => {
            line.push('"');
            value.write(line);
            line.push('"');
        }
    }
}
