//! Turns a pattern's long alternations into tries. As written, a search starts every alternative at
//! every byte, and so slows down in step with their number.

use regex_syntax::hir::{Capture, Hir, HirKind, Repetition};

/// After so many shared characters, few alternatives are left together.
const DEEPEST: usize = 24;

/// `pattern` with the common starts of its alternatives joined. If it is only to tell `whether` a
/// text matches, its groups go, and alternatives may change places.
pub(super) fn joined(pattern: &Hir, whether: bool) -> Hir {
    let inner = |part: &Hir| joined(part, whether);
    match pattern.kind() {
        HirKind::Capture(group) if whether => inner(&group.sub),
        HirKind::Capture(group) => Hir::capture(Capture {
            sub: inner(&group.sub).into(),
            index: group.index,
            name: group.name.clone(),
        }),
        HirKind::Repetition(repeat) => {
            Hir::repetition(Repetition::with(repeat, inner(&repeat.sub)))
        }
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(inner).collect()),
        HirKind::Alternation(choices) => {
            let choices: Vec<Vec<Hir>> = choices.iter().map(|it| steps(&inner(it))).collect();
            trie(choices.iter().map(Vec::as_slice).collect(), 0, whether)
        }
        _ => pattern.clone(),
    }
}

/// What is matched one after another, with each plain character on its own.
fn steps(choice: &Hir) -> Vec<Hir> {
    match choice.kind() {
        HirKind::Concat(parts) => parts.iter().flat_map(steps).collect(),
        HirKind::Literal(plain) if let Ok(text) = str::from_utf8(&plain.0) => {
            text.split_inclusive(|_| true).map(|it| Hir::literal(it.as_bytes())).collect()
        }
        _ => vec![choice.clone()],
    }
}

fn trie(choices: Vec<&[Hir]>, depth: usize, may_reorder: bool) -> Hir {
    // No two plain characters match at one place, so their alternatives' order does not matter.
    let is_movable = |first: &&Hir| may_reorder || matches!(first.kind(), HirKind::Literal(_));
    let (mut branches, mut open) = (Vec::<Vec<&[Hir]>>::new(), foldhash::HashMap::default());
    for choice in choices {
        let place = match choice.first().filter(|_| depth < DEEPEST).filter(is_movable) {
            Some(first) => *open.entry(format!("{first:?}")).or_insert(branches.len()),
            None => {
                open.retain(|_, _| may_reorder);
                branches.len()
            }
        };
        branches.resize(branches.len().max(place + 1), Vec::new());
        branches[place].push(choice);
    }
    let branch = |choices: Vec<&[Hir]>| match choices[..] {
        [only] => Hir::concat(only.to_vec()),
        _ => {
            let rests = choices.iter().map(|choice| &choice[1..]).collect();
            Hir::concat(vec![choices[0][0].clone(), trie(rests, depth + 1, may_reorder)])
        }
    };
    Hir::alternation(branches.into_iter().map(branch).collect())
}

#[cfg(test)]
mod tests {
    use regex_automata::meta::Regex;

    #[test]
    fn joining_changes_no_match() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces =
            ["a", "b", "é", "ab", "[ab]", "a*", "(b)", "$", "b?", "(?:a|ab)", "(a+)?", "(?:a{2})?"];
        for _ in 0..500 {
            let mut choice =
                |_| (0..rng.usize(..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let written = (0..6).map(&mut choice).collect::<Vec<String>>().join("|");
            let parsed = regex_syntax::parse(&written).unwrap();
            let [finder, tester] = [false, true]
                .map(|it| Regex::builder().build_from_hir(&super::joined(&parsed, it)).unwrap());
            let plain = Regex::new(&written).unwrap();
            for _ in 0..10 {
                let text: String =
                    (0..rng.usize(..5)).map(|_| ['a', 'b', 'é'][rng.usize(..3)]).collect();
                let groups = |regex: &Regex| {
                    regex
                        .captures_iter(&text)
                        .map(|it| it.iter().collect::<Vec<_>>())
                        .collect::<Vec<_>>()
                };
                assert_eq!(groups(&finder), groups(&plain), "{written} on {text}");
                assert_eq!(tester.is_match(&text), plain.is_match(&text), "{written} on {text}");
            }
        }
    }
}
