//! One JSON object a line.

use std::io::Write;

use bitsift_table::{Answer, Value, unique_names};

pub fn write(answer: Answer, output: &mut dyn Write) -> anyhow::Result<()> {
    let names: Vec<&str> = answer.fields().iter().map(|field| field.name.as_str()).collect();
    let keys: Vec<String> = unique_names(&names).iter().map(|name| quote(name) + ":").collect();
    super::write_rows(String::new(), answer, output, |batch, row, line| {
        line.push('{');
        for (key, value) in keys.iter().zip(batch.row(row)) {
            line.push_str(key);
            value.write_json(line);
            line.push(',');
        }
        line.pop();
        line.push_str("}\n");
    })
}

fn quote(text: &str) -> String {
    let mut quoted = String::new();
    Value::Text(text).write_json(&mut quoted);
    quoted
}
