//! Any text is JSON to the scanner exactly if it is to `serde_json`, and then has the same values.
#![no_main]

use bitsift_value::json::{Item, Kind};
use serde_json::Value;

/// `serde_json` reads this deep.
const DEEPEST: usize = 127;

/// `None` for what only the scanner reads: `NaN`, `Infinity`, numbers past a double, half of a surrogate
/// pair, and deep nesting.
fn tree(item: Item, depth: usize) -> Option<Value> {
    let text = |it: Item| {
        let text = String::from_utf8(it.text(&mut Vec::new()).to_vec()).unwrap();
        let peer = serde_json::from_slice::<String>(it.written);
        assert!(peer.is_ok() || text.contains(char::REPLACEMENT_CHARACTER));
        peer.is_ok().then_some(text)
    };
    let (mut members, mut elements) = (Vec::new(), Vec::new());
    item.for_each_member(|name, value| members.push((name, value)));
    item.for_each_element(|it| elements.push(it));
    match item.kind {
        _ if item.is_nested() && depth == DEEPEST => None,
        Kind::Object => {
            let member = |(name, value)| Some((text(name)?, tree(value, depth + 1)?));
            members.into_iter().map(member).collect::<Option<_>>().map(Value::Object)
        }
        Kind::List | Kind::Array => {
            assert_eq!(item.kind == Kind::Array, elements.iter().any(|it| it.is_nested()));
            let values = elements.into_iter().map(|it| tree(it, depth + 1));
            values.collect::<Option<_>>().map(Value::Array)
        }
        Kind::String | Kind::Escaped => text(item).map(Value::String),
        Kind::Special => None,
        Kind::Integer | Kind::Fraction => {
            let number: f64 = std::str::from_utf8(item.written).unwrap().parse().unwrap();
            let peer = serde_json::from_slice(item.written).ok();
            assert!(peer.is_some() || number.abs() > 1e308);
            peer
        }
        Kind::Null | Kind::Boolean => Some(serde_json::from_slice(item.written).unwrap()),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let expected = serde_json::from_str::<Value>(text).ok();
    let Ok(item) = Item::parse(text.as_bytes()) else { return assert_eq!(expected, None) };
    assert_eq!(tree(item, 0), expected);
    let mut compact = Vec::new();
    item.write_compact(&mut compact);
    assert!(Item::parse(&compact).is_ok());
    assert!(expected.is_none() || serde_json::from_slice::<Value>(&compact).ok() == expected);
});
