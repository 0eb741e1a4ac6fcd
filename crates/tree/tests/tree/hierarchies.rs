use std::collections::BTreeMap;

use bitsift_tree::Error;
use bitsift_tree::hierarchy::{Closure, Hierarchy, NestedSet, ParentPointers, Paths};

type Plain = BTreeMap<String, Option<String>>;

fn children<'a>(plain: &'a Plain, id: &str) -> Vec<&'a str> {
    plain.iter().filter(|it| it.1.as_deref() == Some(id)).map(|it| it.0.as_str()).collect()
}

fn descendants<'a>(plain: &'a Plain, id: &str) -> Vec<&'a str> {
    children(plain, id)
        .into_iter()
        .flat_map(|child| [vec![child], descendants(plain, child)].concat())
        .collect()
}

fn ancestors<'a>(plain: &'a Plain, id: &str) -> Vec<&'a str> {
    plain[id]
        .as_deref()
        .map_or(Vec::new(), |parent| [vec![parent], ancestors(plain, parent)].concat())
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

fn agrees_with_a_recursive_walk<H: Hierarchy>() {
    let mut random = fastrand::Rng::with_seed(8);
    let (mut plain, mut tree) =
        (Plain::new(), H::from_parent_pointers(&ParentPointers::default()).unwrap());
    let mut id = || {
        ["", "1", "10", "a/b", "a%2Fb", "a_", "é"][random.usize(..7)].to_owned()
            + ["", "/", "0", "!"][random.usize(..4)]
    };
    for step in 0..2000 {
        let (id, parent) = (id(), Some(id()).filter(|_| step % 9 > 0));
        let (has_id, has_parent) =
            (plain.contains_key(&id), parent.as_ref().is_none_or(|it| plain.contains_key(it)));
        let subtree: Vec<String> =
            descendants(&plain, &id).into_iter().chain([&*id]).map(String::from).collect();
        if step % 13 == 0 {
            assert_eq!(tree.delete(&id).ok(), has_id.then_some(subtree.len()));
            plain.retain(|id, _| !subtree.contains(id));
        } else {
            let (changed, is_allowed) = match step % 2 {
                0 => (tree.insert(&id, parent.as_deref()), !has_id),
                _ => (
                    tree.move_under(&id, parent.as_deref()),
                    has_id && parent.as_ref().is_none_or(|it| !subtree.contains(it)),
                ),
            };
            assert_eq!(changed.is_ok(), is_allowed && has_parent);
            plain.extend(changed.ok().map(|()| (id, parent)));
        }
        for id in plain.keys().filter(|_| step % 5 == 0) {
            assert_eq!(sorted(tree.children(id).unwrap()), children(&plain, id));
            assert_eq!(sorted(tree.descendants(id).unwrap()), sorted(descendants(&plain, id)));
            assert_eq!(
                (tree.ancestors(id).unwrap(), tree.depth(id).unwrap()),
                (ancestors(&plain, id), ancestors(&plain, id).len())
            );
        }
        let converted = H::from_hierarchy(&NestedSet::from_hierarchy(&tree).unwrap()).unwrap();
        assert_eq!(
            sorted(converted.links()),
            plain.iter().map(|(id, parent)| (id.as_str(), parent.as_deref())).collect::<Vec<_>>()
        );
    }
}

#[test]
fn every_encoding_agrees_with_a_recursive_walk() {
    agrees_with_a_recursive_walk::<ParentPointers>();
    agrees_with_a_recursive_walk::<NestedSet>();
    agrees_with_a_recursive_walk::<Paths>();
    agrees_with_a_recursive_walk::<Closure>();
}

#[test]
fn known_answers() {
    let chain = ParentPointers::from_links([
        ("d", Some("c")),
        ("a", None),
        ("b", Some("a")),
        ("c", Some("b")),
    ])
    .unwrap();
    let mut nested = NestedSet::from_hierarchy(&chain).unwrap();
    nested.insert("e", Some("c")).unwrap();
    let rows: Vec<_> = nested.rows().iter().map(|row| (&*row.id, row.left, row.right)).collect();
    assert_eq!(rows, [("a", 1, 10), ("b", 2, 9), ("c", 3, 8), ("d", 4, 5), ("e", 6, 7)]);
    assert_eq!(Closure::from_hierarchy(&nested).unwrap().rows(), 1 + 2 + 3 + 4 + 4);

    let links =
        ParentPointers::from_links([("1", None), ("2", Some("1")), ("20", Some("1"))]).unwrap();
    let paths = Paths::from_hierarchy(&links).unwrap();
    assert_eq!((paths.path("2").unwrap(), paths.descendants("2").unwrap().len()), ("1/2/", 0));
}

#[test]
fn faults_name_their_ids() {
    for (links, expected) in [
        (&[("a", None), ("a", None)][..], r#"the id "a" is there twice"#),
        (&[("a", Some("z"))], r#""a" has the parent "z", which is no id"#),
        (&[("a", Some("a"))], r#"a cycle is no tree: "a" under "a""#),
        (
            &[("x", Some("a")), ("a", Some("b")), ("b", Some("a"))],
            r#"a cycle is no tree: "b" under "a" under "b""#,
        ),
    ] {
        assert_eq!(
            ParentPointers::from_links(links.iter().copied()).unwrap_err().to_string(),
            expected
        );
    }
}

#[test]
fn a_chain_a_million_deep() {
    let ids: Vec<String> = (0..1_000_000).map(|id| id.to_string()).collect();
    let links = ids
        .iter()
        .map(String::as_str)
        .zip([None].into_iter().chain(ids.iter().map(|id| Some(&**id))));
    let mut chain = ParentPointers::from_links(links).unwrap();
    assert_eq!(NestedSet::from_parent_pointers(&chain).unwrap().depth("999999"), Ok(999_999));
    assert!(matches!(Paths::from_parent_pointers(&chain), Err(Error::TooLarge { .. })));
    assert!(matches!(Closure::from_parent_pointers(&chain), Err(Error::TooLarge { .. })));
    assert!(matches!(chain.move_under("0", Some("999999")), Err(Error::Cycle(_))));
    assert_eq!(chain.delete("500000"), Ok(500_000));
}
