//! Fills the fields of the objects that `INSERT` and `UPDATE` give as JSON text.

use std::collections::{BTreeSet, HashMap};

use bitsift_value::json::{Item, Kind};
use bitsift_value::{Batch, Cell, Column, DataType, Field, nesting};

/// A field that cannot hold a new value is retired, and a new key is left in the text. So the types stay.
pub(super) struct FieldFiller<'a> {
    columns: &'a [Field],
    /// The objects that are set, and their fields by their keys.
    objects: Vec<usize>,
    keys: HashMap<usize, HashMap<&'a [u8], usize>>,
    /// The types that the user chose.
    chosen: &'a [(String, DataType)],
    unfit: BTreeSet<usize>,
    with_new_keys: BTreeSet<usize>,
    /// Whether a field now has a value otherwise than `->>` spells it.
    pub has_respelled: bool,
}

impl<'a> FieldFiller<'a> {
    /// `is_wanted` tells the fields that the statement leaves to it.
    pub fn new(
        columns: &'a [Field],
        chosen: &'a [(String, DataType)],
        is_wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let places: HashMap<&str, usize> = columns.iter().map(|it| &*it.name).zip(0..).collect();
        let mut keys = HashMap::<_, HashMap<_, _>>::new();
        for (at, Field { name, .. }) in columns.iter().enumerate() {
            if let Some((parent, key)) = nesting::split(name).filter(|_| !nesting::is_retired(name))
                && let Some(&parent) = places.get(parent).filter(|_| is_wanted(at))
            {
                keys.entry(parent).or_default().insert(key.as_bytes(), at);
            }
        }
        let mut objects = Vec::from_iter(keys.keys().copied());
        objects.sort_by_key(|&at| columns[at].name.len());
        let (unfit, with_new_keys) = Default::default();
        FieldFiller { columns, objects, keys, chosen, unfit, with_new_keys, has_respelled: false }
    }

    /// Parents come first, so each object has its text by the time that it is taken apart.
    pub fn fill(&mut self, batch: &mut Batch) {
        let (mut key, mut spare) = (Vec::new(), Vec::new());
        for &object in &self.objects {
            let start = |&at: &usize| {
                let Field { name, data_type } = &self.columns[at];
                let is_chosen = self.chosen.iter().any(|it| nesting::is_meant_by(name, &it.0));
                (at, (Column::new(*data_type, batch.rows), is_chosen))
            };
            let keys = &self.keys[&object];
            let mut fields: HashMap<usize, (Column, bool)> = keys.values().map(start).collect();
            for (row, text) in batch.columns[object].cells().enumerate() {
                let parsed = text
                    .bytes()
                    .trim_ascii_start()
                    .starts_with(b"{")
                    .then(|| Item::parse(text.bytes()));
                match parsed {
                    None => {}
                    // Reading such a text is an error, which a stored NULL would hide.
                    Some(Err(_)) => self.unfit.extend(keys.values()),
                    Some(Ok(item)) => item.for_each_member(|name, value| {
                        let Some(at) = keys.get(name.text(&mut key)) else {
                            self.with_new_keys.insert(object);
                            return;
                        };
                        let (column, is_chosen) = fields.get_mut(at).expect("each key has one");
                        if column.len() == row {
                            let cell = value.cell(column.data_type, *is_chosen, &mut spare);
                            self.unfit.extend(cell.is_none().then_some(*at));
                            self.has_respelled |= match value.kind {
                                Kind::Fraction => {
                                    column.data_type.scale().unwrap_or(0) == 0
                                        && !column.data_type.is_float()
                                }
                                // It may spell an object, whose fields `->>` does not look into.
                                Kind::String | Kind::Escaped => self.keys.contains_key(at),
                                _ => false,
                            };
                            column.push(cell.unwrap_or(Cell::Null));
                        }
                    }),
                }
                fields.values_mut().filter(|it| it.0.len() == row).for_each(|it| it.0.push_null());
            }
            fields.into_iter().for_each(|(at, (column, _))| batch.columns[at] = column);
        }
    }

    /// The table's columns after the change.
    pub fn finish(self, notices: &mut Vec<String>) -> Vec<Field> {
        let mut columns = self.columns.to_vec();
        for &at in &self.unfit {
            let Field { name, data_type } = &self.columns[at];
            let below = nesting::child(name, "");
            let lost =
                columns.iter_mut().filter(|it| it.name == *name || it.name.starts_with(&below));
            lost.filter(|it| !nesting::is_retired(&it.name))
                .for_each(|it| it.name = nesting::retired(&it.name));
            notices.push(nesting::retirement_notice(name, *data_type));
        }
        for &object in &self.with_new_keys {
            let name = &self.columns[object].name;
            let marker = Field { name: nesting::marker(name), data_type: DataType::Text };
            if nesting::children(&columns, name).next().is_some() && !columns.contains(&marker) {
                columns.push(marker);
            }
        }
        columns
    }
}
