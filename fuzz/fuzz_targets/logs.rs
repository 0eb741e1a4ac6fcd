//! Any log, under any pattern, is a table or an error. What a server writes into an access log
//! comes back as it was.
#![no_main]

use bitsift_fuzz::tables::read;
use bitsift_table::ReadOptions;

/// The lines of `text` are a path, a referer and an agent.
fn write_and_read(text: &str) {
    let sent: Vec<&str> = text.splitn(3, '\n').collect();
    let is_kept = |it: &&str| !matches!(*it, "" | "-") && !it.contains(char::is_control);
    if sent.len() < 3 || !sent.iter().all(is_kept) || sent[0].contains(' ') {
        return;
    }
    let [path, referer, agent] =
        [0, 1, 2].map(|at| sent[at].replace('\\', "\\\\").replace('"', "\\\""));
    let line = format!(
        "192.0.2.7 - - [04/Mar/2025:15:06:00 +0100] \"GET {path} HTTP/1.1\" 200 5 \"{referer}\" \"{agent}\"\n"
    );
    let table = read("access.log", line.as_bytes(), ReadOptions::default()).unwrap();
    for (name, expected) in ["path", "referer", "agent"].into_iter().zip(sent) {
        let column = table.fields.iter().position(|it| it.name == name).unwrap();
        assert_eq!(table.rows[0][column].as_deref(), Some(expected), "{line}");
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choices, content)) = input.split_first() else { return };
    let options = ReadOptions {
        skip_bad_lines: choices & 4 != 0,
        comment: (choices & 8 != 0).then(|| "#".into()),
        ..ReadOptions::default()
    };
    let text = String::from_utf8_lossy(content);
    match (choices & 3, text.split_once('\n')) {
        (1, _) => write_and_read(&text),
        (2, Some((pattern, lines))) => {
            let options = ReadOptions { pattern: Some(pattern.into()), ..options };
            drop(read("app.log", lines.as_bytes(), options));
        }
        _ => drop(read("access.log", content, options)),
    }
});
