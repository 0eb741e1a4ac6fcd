//! Sets of ids that are combined as bitmaps.

use bitsift_value::DataType;

use super::{Aggregate, ColumnId, Measure, Projection};
use crate::bounds::Bounds;

/// A row for each member of a set. NULL can be one.
#[derive(Clone)]
pub(crate) struct IdSets {
    /// Each has one output, whose values are a set.
    pub inputs: Vec<Projection>,
    /// Those of all inputs.
    pub bounds: Bounds,
    pub members: SetFormula,
    pub column: ColumnId,
    pub data_type: DataType,
    /// Further columns, which each tell whether an input has the id.
    pub flags: Vec<(ColumnId, usize)>,
    /// The input whose first rows give the order. Without one, the ids ascend.
    pub order: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum SetFormula {
    Empty,
    Input(usize),
    /// The two sides are computed in this order.
    Combined(SetOperation, Box<[SetFormula; 2]>),
    WithoutNull(Box<SetFormula>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SetOperation {
    And,
    Or,
    AndNot,
    /// As `AndNot`, but what only a NULL keeps from matching is left out too.
    NotIn,
}

impl SetFormula {
    pub fn combine(self, operation: SetOperation, other: SetFormula) -> SetFormula {
        use SetFormula::Empty;
        match (self, operation, other) {
            (Empty, SetOperation::Or, only) => only,
            (Empty, ..) | (_, SetOperation::And, Empty) => Empty,
            (only, _, Empty) => only,
            (left, _, right) => SetFormula::Combined(operation, [left, right].into()),
        }
    }

    pub fn without_null(self) -> SetFormula {
        SetFormula::WithoutNull(self.into())
    }

    /// Visits each use of an input.
    pub fn for_each_input(&self, visit: &mut dyn FnMut(usize)) {
        let mut pending = vec![self];
        while let Some(formula) = pending.pop() {
            match formula {
                SetFormula::Empty => {}
                SetFormula::Input(input) => visit(*input),
                SetFormula::Combined(_, sides) => pending.extend(sides.iter().rev()),
                SetFormula::WithoutNull(inner) => pending.push(inner),
            }
        }
    }

    pub fn describe(&self) -> String {
        let side = |side: &SetFormula| match side {
            SetFormula::Combined(..) => format!("({})", side.describe()),
            _ => side.describe(),
        };
        crate::stack::deeper(|| match self {
            SetFormula::Empty => "none".into(),
            SetFormula::Input(input) => format!("set {}", input + 1),
            SetFormula::WithoutNull(inner) => format!("{} without NULL", side(inner)),
            SetFormula::Combined(operation, sides) => {
                let word = ["AND", "OR", "AND NOT", "AND NOT IN"][*operation as usize];
                format!("{} {word} {}", side(&sides[0]), side(&sides[1]))
            }
        })
    }
}

impl IdSets {
    /// Whether `aggregate` only counts its rows, or its ids.
    pub fn is_counted_by(&self, aggregate: &Aggregate) -> bool {
        let is_plain = aggregate.measure == Measure::Count && aggregate.filter.is_none();
        is_plain && aggregate.argument.iter().all(|it| it.as_column() == Some(self.column))
    }

    /// How often each input is read.
    pub fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.inputs.len()];
        self.members.for_each_input(&mut |input| uses[input] += 1);
        self.flags.iter().for_each(|&(_, input)| uses[input] += 1);
        uses
    }
}
