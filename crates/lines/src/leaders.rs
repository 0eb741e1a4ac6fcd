//! The first few of many items, in one pass.

/// Copies the `most` items that are lowest by `order` to the front, in any order, and returns how
/// many those are. The others may be overwritten.
pub fn pick<K: Ord>(items: &mut [u64], most: u64, order: impl Fn(&u64) -> K) -> usize {
    if most >= items.len() as u64 {
        return items.len();
    }
    let (most, mut count, mut bar) = (most as usize, 0, None);
    for at in 0..items.len() {
        if bar.as_ref().is_none_or(|bar| order(&items[at]) < *bar) {
            items[count] = items[at];
            count += 1;
            if count > 2 * most + 32 {
                bar = Some(order(items[..count].select_nth_unstable_by_key(most, &order).1));
                count = most;
            }
        }
    }
    if count > most {
        items[..count].select_nth_unstable_by_key(most, &order);
    }
    most
}
