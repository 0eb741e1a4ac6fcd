//! Where the values of a column come from.

use foldhash::{HashMap, HashSet};

use super::{Aggregate, ColumnId, Plan, Projection, Scan, WindowFunction};
use crate::expr::{Expr, Function, Subquery};

#[derive(Clone, Copy)]
enum Definition<'a> {
    Computed(&'a Expr),
    Aggregate(&'a Aggregate),
    Window(&'a WindowFunction),
    /// Whether a set, by its place among the inputs, has an id.
    Flag(usize),
    Rank,
}

/// The definitions of all columns in some plans.
#[derive(Default)]
pub(crate) struct Lineage<'a> {
    scans: Vec<&'a Scan>,
    definitions: HashMap<ColumnId, Vec<Definition<'a>>>,
    subplans: &'a [Projection],
}

impl<'a> Lineage<'a> {
    pub fn of(plan: &'a Plan, subplans: &'a [Projection]) -> Self {
        let mut lineage = Lineage { subplans, ..Lineage::default() };
        for plan in subplans.iter().map(|it| &it.plan).chain([plan]) {
            plan.for_each(&mut |plan| lineage.add(plan));
        }
        lineage
    }

    fn add(&mut self, plan: &'a Plan) {
        let mut define =
            |id: ColumnId, definition| self.definitions.entry(id).or_default().push(definition);
        let mut define_all = |ids: &[ColumnId], input: &'a Projection| {
            ids.iter()
                .zip(&input.outputs)
                .for_each(|(&id, it)| define(id, Definition::Computed(it)))
        };
        match plan {
            Plan::Scan(scan) => {
                scan.ordinals.iter().for_each(|(id, it)| define(*id, Definition::Computed(it)));
                self.scans.push(scan)
            }
            Plan::IdSets(sets) => {
                sets.inputs.iter().rev().for_each(|input| define_all(&[sets.column], input));
                sets.flags.iter().for_each(|&(id, input)| define(id, Definition::Flag(input)));
            }
            Plan::Union { inputs, columns } => {
                inputs.iter().for_each(|input| define_all(columns, input))
            }
            Plan::Recursive { start, step, columns, .. } => {
                [start, step].into_iter().for_each(|it| define_all(columns, it))
            }
            Plan::TagCounts { scan, list, element, .. } => {
                define(*element, Definition::Computed(list));
                self.scans.push(scan);
            }
            Plan::Shared { subplan, columns } => columns.iter().for_each(|&(id, at)| {
                define(id, Definition::Computed(&self.subplans[*subplan].outputs[at]))
            }),
            Plan::Project { columns, .. } => {
                columns.iter().for_each(|(id, it)| define(*id, Definition::Computed(it)))
            }
            Plan::Unnest { list, element, .. } => define(*element, Definition::Computed(list)),
            Plan::Aggregate { keys, aggregates, many, .. } => {
                many.and_then(|it| it.rank).into_iter().for_each(|id| define(id, Definition::Rank));
                keys.iter().for_each(|(id, it)| define(*id, Definition::Computed(it)));
                aggregates.iter().for_each(|(id, it)| define(*id, Definition::Aggregate(it)));
            }
            Plan::Window { functions, .. } => {
                functions.iter().for_each(|(id, it)| define(*id, Definition::Window(it)))
            }
            _ => {}
        }
    }

    /// The table that has a column, and its position there.
    fn stored(&self, id: ColumnId) -> Option<(&'a Scan, usize)> {
        self.scans.iter().find(|scan| scan.ids().contains(&id)).map(|&scan| (scan, id - scan.first))
    }

    /// The stored columns that `value` is computed from, through expressions that are to be `followed`.
    pub fn sources(
        &self,
        value: &'a Expr,
        is_followed: &dyn Fn(&Expr) -> bool,
    ) -> Vec<(&'a Scan, usize)> {
        let (mut pending, mut seen, mut sources) = (vec![value], HashSet::default(), Vec::new());
        while let Some(expr) = pending.pop() {
            if let Some((function, arguments)) = expr.as_call().filter(|_| is_followed(expr)) {
                pending.extend(arguments);
                if let Function::Subquery(Subquery::Scalar(subplan)) = function {
                    pending.extend(&self.subplans[*subplan].outputs);
                }
            }
            let Some(id) = expr.as_column().filter(|&id| seen.insert(id)) else { continue };
            sources.extend(self.stored(id));
            for definition in self.definitions.get(&id).into_iter().flatten() {
                match *definition {
                    Definition::Computed(expr) => pending.push(expr),
                    Definition::Aggregate(aggregate)
                    | Definition::Window(WindowFunction::Aggregate(aggregate, _)) => {
                        pending.extend(aggregate.argument.iter().filter(|_| !aggregate.is_count()))
                    }
                    Definition::Window(function) => pending.extend(function.exprs().first()),
                    Definition::Flag(_) | Definition::Rank => {}
                }
            }
        }
        sources
    }

    /// What a plan's description calls a column.
    pub fn name(&self, id: ColumnId) -> String {
        self.name_within(id, 4)
    }

    fn name_within(&self, id: ColumnId, depth: u32) -> String {
        if let Some((scan, column)) = self.stored(id) {
            let name = &scan.table.field(column).name;
            let has_too = |other: &&Scan| {
                other.name != scan.name && other.table.fields.iter().any(|it| it.name == *name)
            };
            return match self.scans.iter().any(has_too) {
                true => bitsift_value::excerpt(&format!("{}.{name}", scan.name)),
                false => bitsift_value::excerpt(name),
            };
        }
        let mut id = id;
        // A column that is only handed on keeps its name, however far.
        for _ in 0..self.definitions.len() {
            let inner = |id| self.name_within(id, depth - 1);
            // A split query hands a column on under its own id, and fills gaps with NULL.
            let tells = |it: &&Definition| !matches!(it, Definition::Computed(it) if it.as_column() == Some(id) || it.is_null());
            let all = self.definitions.get(&id).filter(|_| depth > 0);
            match all.and_then(|all| all.iter().rfind(tells).or(all.last())) {
                Some(Definition::Computed(expr)) if let Some(source) = expr.as_column() => {
                    id = source
                }
                Some(Definition::Computed(expr)) => return expr.describe(&inner),
                Some(Definition::Aggregate(aggregate)) => return aggregate.describe(&inner),
                Some(Definition::Window(function)) => return function.describe(&inner),
                Some(Definition::Flag(input)) => return format!("in set {}", input + 1),
                Some(Definition::Rank) => return "the first row".into(),
                None => break,
            }
            if self.stored(id).is_some() {
                return self.name_within(id, depth);
            }
        }
        format!("#{id}")
    }
}
