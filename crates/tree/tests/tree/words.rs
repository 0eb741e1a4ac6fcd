use std::collections::BTreeMap;

use bitsift_tree::{Completion, Dictionary, Error, Query, Words};

fn by_scanning(words: &BTreeMap<String, f64>, text: &str, query: &Query) -> Vec<Completion> {
    let complete = |(word, &weight): (&String, &f64)| {
        let ends = (0..=word.len())
            .filter(|&end| word.is_char_boundary(end) && (end == word.len() || !query.whole_word));
        let edits = ends.map(|end| strsim::levenshtein(text, &word[..end])).min()? as u8;
        (edits <= query.edits).then(|| Completion { word: word.clone().into(), weight, edits })
    };
    let mut found: Vec<Completion> = words.iter().filter_map(complete).collect();
    found.sort_by(|a, b| a.edits.cmp(&b.edits).then(b.weight.total_cmp(&a.weight)));
    found.truncate(query.count);
    found
}

#[test]
fn searches_agree_with_a_scan_in_every_script() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut letters = random.fork();
        let mut word = || -> String {
            (0..letters.usize(..8))
                .map(|_| ['a', 'é', 'è', '日', '旧', '🦀'][letters.usize(..6)])
                .collect()
        };
        let (mut ours, mut plain) = (Words::new(), BTreeMap::new());
        for _ in 0..40 {
            for _ in 0..30 {
                let (word, weight) =
                    (word(), f64::from(random.i32(-1..[2, 1000][seed as usize % 2])) / 2.0);
                if random.u8(..4) > 0 {
                    assert_eq!(
                        ours.insert(word.as_bytes(), weight, ()).map(|it| it.0),
                        plain.insert(word, weight)
                    );
                } else if let Some(word) = plain.range(word..).next().map(|it| it.0.clone()) {
                    assert_eq!(ours.remove(word.as_bytes()).map(|it| it.0), plain.remove(&word));
                }
            }
            let bytes = ours.to_bytes();
            let saved = Dictionary::open(&bytes).unwrap();
            assert!(saved.to_words().iter().eq(ours.iter()));
            for _ in 0..8 {
                let text: String = word().chars().take(random.usize(..7)).collect();
                let query = Query {
                    edits: random.u8(..3),
                    whole_word: random.bool(),
                    ..Query::new(text.as_bytes(), random.usize(..15))
                };
                let expected = by_scanning(&plain, &text, &query);
                assert_eq!(ours.complete(&query).unwrap(), expected, "{text} {query:?}");
                assert_eq!(saved.complete(&query).unwrap(), expected, "{text} {query:?}");
            }
        }
    }
}

#[test]
fn a_word_may_be_a_megabyte_or_no_text() {
    let (mut words, mut long) = (Words::new(), vec![b'a'; 1 << 20]);
    words.insert(&long, 1.0, ());
    words.insert(b"caf\xe9", 1.0, ());
    long[1000] = b'b';
    let bytes = words.to_bytes();
    for (text, length) in [(&long[..], 1 << 20), (b"cafe", 4)] {
        let query = Query { edits: 2, whole_word: true, ..Query::new(text, 5) };
        for found in [words.complete(&query), Dictionary::open(&bytes).unwrap().complete(&query)] {
            assert_eq!(
                found.unwrap().iter().map(|it| (it.word.len(), it.edits)).collect::<Vec<_>>(),
                [(length, 1)]
            );
        }
    }
    assert_eq!(words.complete(&Query { edits: 3, ..Query::new(b"", 1) }), Err(Error::TooManyEdits));
    assert!((0..bytes.len()).step_by(40_009).all(|end| Dictionary::open(&bytes[..end]).is_err()));
}

/// Under a sound checksum, so that the damage reaches the states.
#[test]
fn changed_states_are_refused_or_can_be_searched() {
    let mut words = Words::new();
    for (weight, word) in ["tea", "teal", "team", "té", "steam", ""].into_iter().enumerate() {
        words.insert(word.as_bytes(), weight as f64, ());
    }
    for last in 0..40 {
        words.insert(&[b'x', 5 * last], f64::from(last % 3), ());
    }
    let bytes = words.to_bytes();
    let (payload, mut refused) = (Dictionary::FORMAT.open(&bytes).unwrap(), 0);
    for (at, bit) in (0..payload.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut changed = payload.to_vec();
        changed[at] ^= 1 << bit;
        let sealed = Dictionary::FORMAT.seal(&changed);
        let Ok(saved) = Dictionary::open(&sealed) else {
            refused += 1;
            continue;
        };
        let listed = saved.to_words();
        assert!(listed.iter().all(|(word, _)| saved.get(&word).is_some()), "{at}, {bit}");
        for edits in [0, 2] {
            let found = saved.complete(&Query { edits, ..Query::new(b"", 60) }).unwrap();
            assert_eq!(found.len(), listed.len().min(60), "{at}, {bit}");
        }
    }
    assert!(refused > 500);
}

#[test]
fn any_byte_may_follow_and_there_may_be_no_word() {
    let mut words = Words::new();
    for word in [&[][..]].into_iter().chain(Vec::from_iter(0..=255).chunks(1)) {
        assert_eq!(Dictionary::open(&words.to_bytes()).unwrap().to_words().len(), words.len());
        words.insert(word, 1.0, ());
    }
    assert_eq!(Dictionary::open(&words.to_bytes()).unwrap().get(&[255]), Some(1.0));
}
