//! What the values of one JSON column, or of one field, say of its type.

use bitsift_value::json::{Item, Kind};
use bitsift_value::spelling::Moment;
use bitsift_value::{Cell, DataType, Field, Strings, nesting};

use crate::ReadOptions;
use crate::rules::Rules;
use crate::text::{ColumnFormat, Decision, Evidence, Example, decide, way};

/// What the values of a column have been.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Survey {
    /// Of its single values, or of its lists' elements.
    pub evidence: Evidence,
    /// A field takes a type only if its values have that beyond doubt, and is otherwise text.
    is_strict: bool,
    pub has_scalars: bool,
    pub has_lists: bool,
    /// Whether it has an array that is no list of single values.
    pub has_arrays: bool,
    pub has_objects: bool,
    /// Whether it has a number that can be spelled in several ways.
    pub has_fractions: bool,
    /// Whether it may hold objects that are not taken apart: maps, or strings that spell objects.
    pub is_opaque: bool,
}

impl Survey {
    /// For the column or field that the table calls `name`.
    pub fn new(name: &str, rules: &Rules) -> Survey {
        match nesting::is_field(name) {
            true => {
                let is_typed =
                    |names: &Vec<String>| names.iter().any(|it| nesting::is_meant_by(name, it));
                Survey::of_field(
                    name,
                    &rules.options,
                    !rules.only_typed.as_ref().is_none_or(is_typed),
                )
            }
            false => Survey::of(rules.evidence(name, |it| it.element().unwrap_or(it), true), false),
        }
    }

    fn of_field(name: &str, options: &ReadOptions, is_text: bool) -> Survey {
        let chosen =
            options.types.iter().rfind(|it| nesting::is_meant_by(name, &it.0)).map(|it| it.1);
        let has_tags = options.tags.iter().any(|it| nesting::is_meant_by(name, &it.0));
        let forced = chosen
            .or((is_text || has_tags).then_some(DataType::Text))
            .map(|it| it.element().unwrap_or(it));
        let evidence = Evidence::new(forced, chosen.is_some(), options.decimal, options.date_order);
        Survey::of(evidence, forced.is_none())
    }

    fn of(mut evidence: Evidence, is_strict: bool) -> Survey {
        // A number's point is JSON's, whatever the user says of texts.
        if evidence.ways & way::NUMBER != 0 {
            evidence.ways |= way::POINT;
        }
        let [has_scalars, has_lists, has_arrays, has_objects, has_fractions, is_opaque] =
            [false; 6];
        Survey {
            evidence,
            is_strict,
            has_scalars,
            has_lists,
            has_arrays,
            has_objects,
            has_fractions,
            is_opaque,
        }
    }

    /// The start for a later chunk.
    pub fn continuation(&self) -> Survey {
        Survey { evidence: self.evidence.continuation(), ..*self }
    }

    /// Takes in a single value that is not NULL, and returns its key under `format`; NULL for the empty text.
    pub fn observe(
        &mut self,
        text: &[u8],
        item: Item,
        format: ColumnFormat,
        example: impl Fn() -> Example,
    ) -> Option<Cell<'static>> {
        let evidence = &mut self.evidence;
        self.has_fractions |= item.kind == Kind::Fraction;
        if text.is_empty() && !self.is_strict || evidence.ways == 0 {
            return (text.is_empty() && !self.is_strict).then_some(Cell::Null);
        }
        // Digits in quotes are text, unless the user says otherwise.
        if !item.is_string() || evidence.forced.is_none() && Item::is_special(text) {
            evidence.ways &= way::POINT | way::BOOLEAN;
        } else if evidence.forced.is_none() {
            let is_doubtful = |it: Moment| it.ambiguous || it.short_year;
            let is_text = self.is_strict
                && !evidence.knows_order
                && Moment::parse(text).is_none_or(is_doubtful);
            evidence.ways &= if is_text { 0 } else { way::MOMENT };
        }
        evidence.observe(text, format, example).map(Cell::Key)
    }

    pub fn absorb(&mut self, later: Survey) {
        self.evidence.absorb(later.evidence);
        self.has_scalars |= later.has_scalars;
        self.has_lists |= later.has_lists;
        self.has_arrays |= later.has_arrays;
        self.has_objects |= later.has_objects;
        self.has_fractions |= later.has_fractions;
        self.is_opaque |= later.is_opaque;
    }

    /// What its type is decided from. Values that are kept as they are written tell nothing.
    pub fn telling_evidence(&self) -> Evidence {
        if self.is_json() { Evidence::default() } else { self.evidence.clone() }
    }

    /// For a field, on which other columns have no bearing.
    pub fn decide_alone(&self, name: &str) -> Decision {
        let field = Field { name: name.into(), data_type: DataType::Text };
        decide(&[field], &[self.telling_evidence()], b',')
    }

    fn is_json(&self) -> bool {
        self.has_arrays || self.has_objects || self.has_lists && self.has_scalars
    }

    /// Whether it has values, and all are arrays.
    pub fn is_array(&self) -> bool {
        (self.has_arrays || self.has_lists) && !self.has_objects && !self.has_scalars
    }

    /// Given that of its single values; `None` if it has only NULLs.
    pub fn data_type(&self, scalar: DataType) -> Option<DataType> {
        match self {
            _ if self.is_json() => Some(DataType::Text),
            Survey { has_lists: true, .. } => scalar.list(),
            Survey { has_scalars, .. } => has_scalars.then_some(scalar),
        }
    }
}

/// The type that a field with all these JSON `values` is stored in; `None` if all are `null`.
pub fn type_of_json(values: &mut dyn Iterator<Item = Strings>) -> Option<DataType> {
    let (mut survey, mut spare) =
        (Survey::of_field("", &ReadOptions::default(), false), Vec::new());
    let mut observe = |survey: &mut Survey, item: Item| {
        let text = item.text(&mut spare);
        let example = || Example::new("".as_ref(), 0, text);
        (item.kind != Kind::Null)
            .then(|| survey.observe(text, item, ColumnFormat::TEXT, example))
            .is_some()
    };
    for values in values {
        for item in values.iter().filter_map(|it| Item::parse(it).ok()) {
            match item.kind {
                Kind::Array => survey.has_arrays = true,
                Kind::Object => survey.has_objects = true,
                Kind::List => {
                    survey.has_lists = true;
                    item.for_each_element(|it| _ = observe(&mut survey, it));
                }
                _ => survey.has_scalars |= observe(&mut survey, item),
            }
        }
    }
    survey.data_type(survey.decide_alone("").formats[0].data_type)
}
