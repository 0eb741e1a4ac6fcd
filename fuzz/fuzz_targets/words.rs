//! Words complete as a scan of them all does, in memory and from saved bytes.
#![no_main]

use std::collections::BTreeMap;

use bitsift_tree::{Completion, Dictionary, MOST_EDITS, Query, Words};

/// The fewest edits from `typed` to the word, or to any beginning of it.
fn distance(typed: &str, word: &str, whole_word: bool) -> usize {
    let mut row: Vec<usize> = (0..=word.chars().count()).collect();
    for wanted in typed.chars() {
        let mut next = vec![row[0] + 1];
        for (at, found) in word.chars().enumerate() {
            next.push((row[at] + usize::from(wanted != found)).min(row[at + 1].min(next[at]) + 1));
        }
        row = next;
    }
    if whole_word { row[row.len() - 1] } else { row.into_iter().min().unwrap() }
}

// The first line is what is typed. Each other one is a character for the weight, and a word.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.split('\n');
    let typed = lines.next().unwrap();
    let (mut words, mut twin) = (Words::new(), BTreeMap::<&str, f64>::new());
    for mut line in lines.map(str::chars) {
        let (Some(first), word) = (line.next(), line.as_str()) else { continue };
        if first == '-' {
            assert_eq!(words.remove(word.as_bytes()).map(|it| it.0), twin.remove(word));
        } else {
            let weight = f64::from(u32::from(first) % 8);
            words.add(word.as_bytes(), weight).unwrap();
            *twin.entry(word).or_default() += weight;
        }
    }
    let saved = words.to_bytes();
    let dictionary = Dictionary::open(&saved).unwrap();
    assert_eq!((words.len(), dictionary.len()), (twin.len(), twin.len()));
    for (edits, whole_word) in (0..=MOST_EDITS).flat_map(|it| [(it, false), (it, true)]) {
        let near = |(word, &weight): (&&str, &f64)| {
            let found = u8::try_from(distance(typed, word, whole_word)).ok();
            let edits = found.filter(|&it| it <= edits)?;
            Some(Completion { word: word.as_bytes().into(), weight, edits })
        };
        let mut expected: Vec<Completion> = twin.iter().filter_map(near).collect();
        expected.sort_by(|a, b| a.edits.cmp(&b.edits).then(b.weight.total_cmp(&a.weight)));
        expected.truncate(5);
        let query = Query { edits, whole_word, ..Query::new(typed.as_bytes(), 5) };
        assert_eq!(words.complete(&query).unwrap(), expected);
        assert_eq!(dictionary.complete(&query).unwrap(), expected);
    }
});
