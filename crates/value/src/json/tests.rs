//! The scanner against `serde_json`.

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{DEEPEST, Item, Kind};

fn random_json(rng: &mut Rng, depth: u32) -> String {
    let string = |rng: &mut Rng| {
        let parts = [
            "a",
            "long enough",
            "é",
            " ",
            "!#",
            "\\\"",
            "\\\\",
            "\\n",
            "\\u00e9",
            "\\ud83d\\ude00",
        ];
        format!("\"{}\"", (0..rng.usize(..5)).filter_map(|_| rng.choice(parts)).collect::<String>())
    };
    let (blank, count) = (["", "", " ", "\n\t"][rng.usize(..4)], rng.usize(..4));
    let value = match rng.u8(..if depth == 0 { 3 } else { 5 }) {
        0 => string(rng),
        1 => ["null", "true", "false", "0", "-0.5", "1e5", "2.50E-3"][rng.usize(..7)].into(),
        2 => (rng.i64(..) >> rng.u8(..64)).to_string(),
        3 => format!(
            "[{}]",
            Vec::from_iter((0..count).map(|_| random_json(rng, depth - 1))).join(",")
        ),
        _ => {
            let member = |_| format!("{}{blank}:{}", string(rng), random_json(rng, depth - 1));
            format!("{{{blank}{}}}", Vec::from_iter((0..count).map(member)).join(","))
        }
    };
    format!("{blank}{value}{blank}")
}

fn tree(item: Item) -> Value {
    let text = |it: Item| String::from_utf8(it.text(&mut Vec::new()).to_vec()).unwrap();
    let (mut members, mut elements) = (serde_json::Map::new(), Vec::new());
    item.for_each_member(|name, value| drop(members.insert(text(name), tree(value))));
    item.for_each_element(|it| elements.push(tree(it)));
    match item.kind {
        Kind::Object => members.into(),
        Kind::List | Kind::Array => elements.into(),
        Kind::String | Kind::Escaped => text(item).into(),
        _ => serde_json::from_slice(item.written).unwrap(),
    }
}

#[test]
fn sound_texts_have_the_same_values() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5_000 {
        let text = random_json(&mut rng, 3);
        let (item, mut compact) = (Item::parse(text.as_bytes()).unwrap(), Vec::new());
        let expected: Value = serde_json::from_str(&text).unwrap();
        item.write_compact(&mut compact);
        assert_eq!(tree(item), expected, "{text}");
        assert_eq!(serde_json::from_slice::<Value>(&compact).unwrap(), expected, "{text}");
    }
}

#[test]
fn the_same_damaged_texts_are_refused() {
    let (mut rng, mut refused) = (Rng::with_seed(2), 0);
    for _ in 0..30_000 {
        let mut text: Vec<char> = random_json(&mut rng, 2).chars().collect();
        let (at, stray) = (rng.usize(..text.len()), b"\"\\{}[],:0-.eu \n\0\x1f"[rng.usize(..17)]);
        match rng.u8(..4) {
            0 => text.truncate(at),
            1 => drop(text.remove(at)),
            2 => text.insert(at, stray.into()),
            _ => text[at] = stray.into(),
        }
        let text = String::from_iter(text);
        let is_sound = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        let item = Item::parse(text.as_bytes());
        assert_eq!(item.is_ok(), is_sound, "{text:?}");
        assert!(item.is_err() || std::str::from_utf8(item.unwrap().text(&mut Vec::new())).is_ok());
        refused += usize::from(!is_sound);
    }
    assert!((10_000..28_000).contains(&refused), "{refused}");
}

#[test]
fn half_an_emoji_is_replaced_and_depth_is_limited() {
    let item = Item::parse(br#""\ud83d\u0041\ude00 \ud83d""#).unwrap();
    assert_eq!(item.text(&mut Vec::new()), "\u{fffd}A\u{fffd} \u{fffd}".as_bytes());
    let nested = |depth| ["[".repeat(depth), "]".repeat(depth)].concat();
    let mixed = ["[{\"a\":[".repeat(300), "]}]".repeat(300)].concat();
    assert!(Item::parse(nested(DEEPEST).as_bytes()).and(Item::parse(mixed.as_bytes())).is_ok());
    assert!(
        Item::parse(nested(DEEPEST + 1).as_bytes()).unwrap_err().contains(&DEEPEST.to_string())
    );
}
