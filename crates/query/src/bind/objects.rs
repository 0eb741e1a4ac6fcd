//! Where the JSON texts of an expression come from, and so which fields they have, of which types. What
//! a table does not store as a field is looked for in its distinct texts.

use std::sync::Arc;

use bitsift_store::{ColumnReader, Table};
use bitsift_value::json::{Item, Kind, Scanner};
use bitsift_value::nesting::{self, MOST_KEYS};
use bitsift_value::{Cell, DataType, Interner, Result, Strings};
use foldhash::HashSet;

use super::{Binder, is_same_name};
use crate::CatalogTable;
use crate::expr::{Expr, Function, Member, Reading, STRIP, Step, json_array};
use crate::runtime::parallel;
use crate::stack::deeper;

/// The strips of texts that are searched together.
const WAVE: usize = 16;

/// What is known of one step into some JSON texts.
#[derive(Clone, Default)]
pub(super) struct Found {
    /// Whether it finds a value in any, be it `null`.
    pub is_there: bool,
    /// That of the values, unless all are `null`.
    pub data_type: Option<DataType>,
    /// The keys that they have, in their order. Of very many, the first, and those like the step's.
    pub keys: Vec<String>,
    pub has_arrays: bool,
    /// Whether the values are known to include arrays, and anything else but `null`.
    pub finds_arrays: bool,
    pub finds_others: bool,
    /// Whether any text is not NULL.
    pub has_values: bool,
}

impl Found {
    /// Whether the keys are data, so that one that is missing is no mistake.
    pub fn is_map(&self) -> bool {
        self.keys.len() > MOST_KEYS
    }

    fn add_key(&mut self, key: &str, step: &Step) {
        let is_wanted = || matches!(step, Step::Key(own) if is_same_name(own, key));
        if (!self.is_map() || is_wanted()) && !self.keys.iter().any(|it| it == key) {
            self.keys.push(key.into());
        }
    }

    fn absorb(&mut self, other: &Found, step: &Step) {
        self.data_type = DataType::holding_both(self.data_type, other.data_type);
        self.is_there |= other.is_there;
        self.has_arrays |= other.has_arrays;
        self.finds_arrays |= other.finds_arrays;
        self.finds_others |= other.finds_others;
        self.has_values |= other.has_values;
        other.keys.iter().for_each(|key| self.add_key(key, step));
    }
}

enum Texts {
    Stored(CatalogTable, usize),
    Constant(Vec<u8>),
}

/// Some texts, and the members that lead from those to the ones in question.
struct Origin {
    texts: Texts,
    members: Vec<Arc<Member>>,
}

pub(super) struct Objects<'a> {
    binder: &'a Binder<'a>,
    value: Expr,
    origins: Vec<Origin>,
    /// False if some are computed, and so may have any field.
    pub are_known: bool,
}

impl<'a> Objects<'a> {
    pub fn of(value: &Expr, binder: &'a Binder<'a>) -> Self {
        let mut objects =
            Objects { binder, value: value.clone(), origins: Vec::new(), are_known: true };
        let (mut pending, mut seen) = (vec![(value.clone(), Vec::new())], HashSet::default());
        while let Some((value, mut members)) = pending.pop() {
            let path: Vec<_> = members.iter().map(Arc::as_ptr).collect();
            if value.is_null() || !seen.insert((value.clone(), path)) {
                continue;
            }
            let inner: Vec<Expr> = match value.as_column() {
                _ if value.data_type != DataType::Text => continue,
                _ if let Some(text) = value.as_constant() => {
                    objects
                        .origins
                        .push(Origin { texts: Texts::Constant(text.bytes().into()), members });
                    continue;
                }
                Some(id) if let Some((table, column)) = binder.stored_column(id) => {
                    objects.origins.push(Origin::stored(table, column, members));
                    continue;
                }
                _ if let Some((member, text)) = Member::of(&value) => {
                    members.insert(0, member.clone());
                    vec![text.clone()]
                }
                _ => passed_on(&value, binder),
            };
            objects.are_known &= !inner.is_empty();
            pending.extend(inner.into_iter().rev().map(|it| (it, members.clone())));
        }
        objects
    }

    /// Whether the fields that their tables store hold the values as the texts spell them.
    pub fn are_verbatim(&self) -> bool {
        let is_verbatim = |it: &Origin| match &it.texts {
            Texts::Stored(table, _) => table.has_verbatim_fields,
            Texts::Constant(_) => true,
        };
        self.are_known && self.origins.iter().all(is_verbatim)
    }

    /// If they are a stored column, each field that is stored in it at any depth, with its path.
    pub fn stored_fields(&self) -> Vec<(String, DataType)> {
        let [Origin { texts: Texts::Stored(found, column), members }] = &self.origins[..] else {
            return Vec::new();
        };
        let prefix = nesting::child(&found.table.field(*column).name, "");
        let fields = found.table.fields.iter().filter(|_| members.is_empty());
        let below = fields.filter(|it| !nesting::is_retired(&it.name));
        below.filter_map(|it| Some((it.name.strip_prefix(&prefix)?.into(), it.data_type))).collect()
    }

    /// Only what does not depend on a step.
    pub fn keys(&self) -> Result<Found> {
        self.find(&Step::Key(nesting::SEPARATOR.into()))
    }

    pub fn find(&self, step: &Step) -> Result<Found> {
        let (binder, question) = (self.binder, (self.value.clone(), step.clone()));
        binder.has_members.set(true);
        if let Some(known) = binder.found_fields.borrow().get(&question) {
            return Ok(known.clone());
        }
        let mut found = Found::default();
        for origin in &self.origins {
            let own = origin.stored_field(step).map_or_else(|| origin.search(step, binder), Ok)?;
            found.absorb(&own, step);
        }
        // Computed texts may hold anything.
        found.data_type = found.data_type.filter(|_| self.are_known);
        binder.found_fields.borrow_mut().insert(question, found.clone());
        Ok(found)
    }
}

/// The expressions whose texts `value` hands on, or some of whose elements it does.
pub(super) fn passed_on(value: &Expr, binder: &Binder) -> Vec<Expr> {
    match (value.as_column(), value.as_call()) {
        (Some(id), _) => binder.arena.sources_of(id),
        (_, Some((Function::Coalesce, values))) => values.into(),
        (_, Some((Function::Case, arms))) => {
            arms.chunks(2).filter_map(|arm| arm.last().cloned()).collect()
        }
        _ => Vec::from_iter(json_array::whole_of(value).cloned()),
    }
}

fn child(table: &Table, column: usize, step: &Step) -> Option<usize> {
    let mut children = nesting::children(&table.fields, &table.field(column).name);
    children.find(|it| matches!(step, Step::Key(key) if key == it.1)).map(|it| it.0)
}

impl Origin {
    /// Goes as far along `members` as fields are stored.
    fn stored(found: CatalogTable, mut column: usize, mut members: Vec<Arc<Member>>) -> Origin {
        while let Some(Member { path, reading: Reading::Field(_), .. }) =
            members.first().map(|it| &**it)
            && let Some(inner) = child(&found.table, column, &path[0])
            && found.table.field(inner).data_type == DataType::Text
        {
            column = inner;
            members.remove(0);
        }
        Origin { texts: Texts::Stored(found, column), members }
    }

    /// What the table's columns tell, if that is all.
    fn stored_field(&self, step: &Step) -> Option<Found> {
        let (Texts::Stored(found @ CatalogTable { table, .. }, column), [], Step::Key(_)) =
            (&self.texts, &self.members[..], step)
        else {
            return None;
        };
        let (name, field) = (&table.field(*column).name, child(table, *column, step));
        (field.is_some() || nesting::is_complete(&table.fields, name)).then(|| Found {
            is_there: field.is_some(),
            data_type: field.map(|it| table.field(it).data_type),
            keys: nesting::children(&table.fields, name).map(|it| it.1.into()).collect(),
            has_arrays: false,
            finds_arrays: field.is_some_and(|it| found.has_arrays(it)),
            finds_others: false,
            has_values: true,
        })
    }

    fn search(&self, step: &Step, binder: &Binder) -> Result<Found> {
        let new = || Search::new(&self.members, step);
        let (mut found, mut failure) = (Found::default(), Ok(()));
        let mut strips: Vec<(Arc<ColumnReader>, u64)> = Vec::new();
        let mut constant = new();
        match &self.texts {
            Texts::Constant(text) => constant.add(text),
            Texts::Stored(CatalogTable { table, .. }, column) => {
                for segment in table.segments.iter() {
                    let reader = segment.column(*column)?;
                    let has_values = reader.nulls() < u64::from(segment.rows());
                    let texts = if has_values { reader.code_count() as u64 } else { 0 };
                    strips.extend((0..texts).step_by(STRIP).map(|first| (reader.clone(), first)));
                }
            }
        }
        let search = |(reader, first): &(Arc<ColumnReader>, u64)| {
            let (mut decoder, mut search) = (reader.decoder(), new());
            for code in *first..(first + STRIP as u64).min(reader.code_count() as u64) {
                search.add(decoder.text(code)?);
            }
            bitsift_io::check_interrupt()?;
            Ok(search)
        };
        let waves = strips.chunks(WAVE).map(|it| parallel::map_each(usize::MAX, it, search));
        let searches =
            waves.map_while(|it| it.map_err(|error| failure = Err(error)).ok()).flatten();
        let mut values = searches.chain([constant]).map(|it| it.finish(&mut found));
        let data_type = binder.catalog.type_of_json(&mut values);
        failure.map(|()| Found { data_type, ..found })
    }
}

fn for_each_element<'a>(text: &'a [u8], visit: impl FnMut(Item<'a>)) {
    if let Ok(array) = Item::parse(text) {
        array.for_each_element(visit)
    }
}

/// Looks into some texts. It passes over those that are not JSON, which the query may never read.
struct Search<'a> {
    members: &'a [Arc<Member>],
    member: Member,
    found: Found,
    keys: Interner,
    values: Interner,
}

impl<'a> Search<'a> {
    fn new(members: &'a [Arc<Member>], step: &Step) -> Self {
        let (path, reading) = (vec![step.clone()], Reading::Json);
        let member = Member { path, reading, may_be_stored: false, is_array: false };
        let (found, keys, values) = Default::default();
        Search { members, member, found, keys, values }
    }

    fn add(&mut self, text: &[u8]) {
        self.follow(self.members, text)
    }

    fn follow(&mut self, members: &[Arc<Member>], text: &[u8]) {
        let Some((member, rest)) = members.split_first() else { return self.look(text) };
        let mut enter = |text: &[u8]| {
            let mut inner = Vec::new();
            if let Ok(Some(_)) = member.write(text, &mut inner) {
                deeper(|| self.follow(rest, &inner))
            }
        };
        match member.path[..] {
            [Step::Element] => for_each_element(text, |it| enter(it.written)),
            _ => enter(text),
        }
    }

    fn look(&mut self, text: &[u8]) {
        let (mut scanner, mut value, mut spare) = (Scanner::new(text), None::<Item>, Vec::new());
        self.found.has_values = true;
        match (scanner.peek(), &self.member.path[0]) {
            (b'{', Step::Key(wanted)) => {
                let _ = scanner.members(0, |name, own| {
                    let key = name.text(&mut spare);
                    value = value.or((key == wanted.as_bytes()).then_some(own));
                    self.keys.intern(key);
                });
            }
            (b'[', Step::Index(_)) if let Ok(element) = self.member.find(text) => {
                (self.found.has_arrays, value) = (true, element)
            }
            (_, Step::Element) => for_each_element(text, |it| self.note(it)),
            _ => {}
        }
        value.into_iter().for_each(|it| self.note(it));
    }

    fn note(&mut self, value: Item) {
        let is_array = matches!(value.kind, Kind::List | Kind::Array);
        self.found.is_there = true;
        self.found.finds_arrays |= is_array;
        self.found.finds_others |= !is_array && value.kind != Kind::Null;
        self.values.intern(value.written);
    }

    /// Adds to `all`, and returns the distinct values.
    fn finish(self, all: &mut Found) -> Strings {
        let step = &self.member.path[0];
        all.absorb(&self.found, step);
        self.keys.strings().iter().for_each(|key| all.add_key(Cell::Text(key).text(), step));
        self.values.into_strings()
    }
}
