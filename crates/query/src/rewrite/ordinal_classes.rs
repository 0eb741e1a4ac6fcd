//! Finds the columns that could go on as ordinals, and which of them must share a numbering.

use std::collections::BTreeMap;

use bitsift_value::DataType;
use foldhash::{HashMap, HashSet};

use crate::expr::{Expr, Function, Subquery};
use crate::plan::{ColumnId, JoinKey, JoinKind, Plan, Projection, Scan};

/// Stored columns that are compared with each other, and the columns that only hand them on.
pub(super) struct Class<'a> {
    pub data_type: DataType,
    pub columns: Vec<ColumnId>,
    /// Each scan that has one of them, with its position there.
    pub stored: Vec<(&'a Scan, usize)>,
    /// Whether rows are grouped, joined or counted by it.
    pub is_key: bool,
    /// Whether it is a key of anything but an aggregate that stands directly on its table.
    pub leaves_table: bool,
    /// Whether one of its tables is joined.
    pub is_joined: bool,
    /// Whether only the values that one side has count.
    pub is_filtered: bool,
}

pub(super) struct Classes<'a> {
    pub all: Vec<Class<'a>>,
    /// The subplans whose rows are read as a table.
    pub shared: HashSet<usize>,
    /// The subplans after `IN` whose output is of one class with all that is looked for in it.
    pub key_lists: HashSet<usize>,
}

/// How a column is used as a key.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    OnTable,
    Above,
    Filtering,
}

#[derive(Default)]
struct Survey<'a> {
    /// Each with whether it is below a join.
    scans: Vec<(&'a Scan, bool)>,
    /// The texts and whole numbers that anything but their table's own filter reads.
    read: BTreeMap<ColumnId, DataType>,
    /// Each column with one that it hands on.
    handed_on: Vec<(ColumnId, ColumnId)>,
    /// The same for the columns of shared rows, which must be in the form that their subplan gives.
    shared_as_is: Vec<(ColumnId, ColumnId)>,
    /// The columns that have any other definition.
    computed: HashSet<ColumnId>,
    /// Pairs that are compared, and how.
    compared: Vec<([ColumnId; 2], Use)>,
    uses: Vec<(ColumnId, Use)>,
    /// For each subplan after `IN`, what is looked for in it.
    subjects: BTreeMap<usize, Vec<Option<ColumnId>>>,
    /// Those of them that stand alone in a table's filter.
    filtering: HashSet<usize>,
    shared: HashSet<usize>,
}

impl<'a> Classes<'a> {
    pub fn of(root: &'a Projection, subplans: &'a [Projection]) -> Classes<'a> {
        let mut survey = Survey::default();
        for projection in subplans.iter().chain([root]) {
            projection.outputs.iter().for_each(|it| survey.note(it));
            survey.visit(&projection.plan, false, subplans);
        }
        let picked = super::picked_keys::columns(&root.plan);
        survey.uses.extend(picked.into_iter().map(|id| (id, Use::OnTable)));
        survey.classes(subplans)
    }
}

impl<'a> Survey<'a> {
    fn note(&mut self, expr: &Expr) {
        expr.for_each_column(&mut |id, data_type| {
            if data_type == DataType::Text || data_type.scale() == Some(0) {
                self.read.insert(id, data_type);
            }
        });
        self.note_subjects(expr);
    }

    fn note_subjects(&mut self, expr: &Expr) {
        let Some((function, arguments)) = expr.as_call().filter(|_| expr.has_subquery()) else {
            return;
        };
        if let (Function::Subquery(Subquery::In(subplan)), [subject]) = (function, arguments) {
            self.subjects.entry(*subplan).or_default().push(subject.as_column());
            self.note(subject);
        } else {
            arguments.iter().for_each(|it| self.note_subjects(it));
        }
    }

    fn define(&mut self, id: ColumnId, value: &Expr) {
        match value.as_column() {
            Some(source) => self.handed_on.push((id, source)),
            None if value.is_null() => {}
            None => _ = self.computed.insert(id),
        }
    }

    fn visit(&mut self, plan: &'a Plan, is_joined: bool, subplans: &[Projection]) {
        if !matches!(plan, Plan::Scan(_)) {
            plan.for_each_expr(&mut |expr| self.note(expr));
        }
        match plan {
            Plan::Scan(scan) => {
                self.scans.push((scan, is_joined));
                for condition in scan.filter.iter().flat_map(crate::expr::conjuncts) {
                    self.note_subjects(&condition);
                    if let Some((Function::Subquery(Subquery::In(subplan)), _)) =
                        condition.as_call()
                    {
                        self.filtering.insert(*subplan);
                    }
                }
            }
            Plan::Project { columns, .. } => columns.iter().for_each(|it| self.define(it.0, &it.1)),
            Plan::Aggregate { input, keys, aggregates, .. } => {
                keys.iter().for_each(|it| self.define(it.0, &it.1));
                self.computed.extend(aggregates.iter().map(|it| it.0));
                let counted = aggregates.iter().filter_map(|it| it.1.counted_once());
                // Beside other keys, a number is hashed as quickly as its ordinal.
                let own = keys
                    .iter()
                    .map(|it| &it.1)
                    .filter(|it| keys.len() == 1 || it.data_type.has_bytes());
                let values = own.chain(counted);
                let how = if matches!(**input, Plan::Scan(_)) { Use::OnTable } else { Use::Above };
                self.uses.extend(values.filter_map(Expr::as_column).map(|id| (id, how)));
            }
            Plan::Shared { subplan, columns } => {
                self.shared.insert(*subplan);
                for &(id, at) in columns {
                    let output = &subplans[*subplan].outputs[at];
                    self.define(id, output);
                    self.shared_as_is.extend(output.as_column().map(|source| (id, source)));
                }
            }
            Plan::Union { inputs, columns } => {
                let outputs = inputs.iter().flat_map(|input| columns.iter().zip(&input.outputs));
                outputs.for_each(|(&id, value)| self.define(id, value));
            }
            Plan::Join(join) => {
                let is_filtering = matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
                let how = if is_filtering { Use::Filtering } else { Use::Above };
                let keys = join.conditions.iter().chain(&join.tested).filter_map(JoinKey::of);
                let pairs =
                    keys.filter_map(|key| Some([key.left.as_column()?, key.right.as_column()?]));
                self.compared.extend(pairs.map(|pair| (pair, how)));
            }
            Plan::Values { .. } | Plan::Series { .. } => {
                self.computed.extend(plan.columns().iter())
            }
            Plan::TagCounts { scan, .. } => {
                self.computed.extend(plan.columns().iter().chain(scan.ids()))
            }
            Plan::Recursive { columns, .. } | Plan::Working { columns, .. } => {
                self.computed.extend(columns)
            }
            Plan::Unnest { element, .. } => _ = self.computed.insert(*element),
            Plan::Window { functions, .. } => self.computed.extend(functions.iter().map(|it| it.0)),
            Plan::IdSets(_) => unreachable!("sets are made of ordinals, and not before them"),
            Plan::Filter { .. } | Plan::Draw { .. } | Plan::Sort { .. } | Plan::Limit { .. } => {}
        }
        let is_joined = is_joined || matches!(plan, Plan::Join(_));
        for input in plan.inputs() {
            crate::stack::deeper(|| self.visit(input, is_joined, subplans));
        }
    }

    /// The type of each column that is stored, or only hands on such columns.
    fn candidates(&self) -> BTreeMap<ColumnId, DataType> {
        let mut readers = HashMap::<ColumnId, Vec<ColumnId>>::default();
        self.handed_on.iter().for_each(|&(id, source)| readers.entry(source).or_default().push(id));
        let readers_of = |id: ColumnId| readers.get(&id).into_iter().flatten().copied();
        let stored = self.scans.iter().flat_map(|(scan, _)| self.read.range(scan.ids()));
        let mut pending: Vec<(ColumnId, DataType)> = stored.map(|(&id, &it)| (id, it)).collect();
        let mut found = BTreeMap::new();
        while let Some((id, data_type)) = pending.pop() {
            if found.insert(id, data_type).is_none() {
                pending.extend(readers_of(id).map(|reader| (reader, data_type)));
            }
        }
        let mixed = self.handed_on.iter().filter(|(id, source)| found.get(id) != found.get(source));
        let mut pending: Vec<ColumnId> =
            mixed.map(|it| it.0).chain(self.computed.clone()).collect();
        while let Some(id) = pending.pop() {
            if found.remove(&id).is_some() {
                pending.extend(readers_of(id));
                pending.extend(self.shared_as_is.iter().filter(|it| it.0 == id).map(|it| it.1));
            }
        }
        found
    }

    fn classes(mut self, subplans: &[Projection]) -> Classes<'a> {
        let (types, mut key_lists) = (self.candidates(), HashSet::default());
        let are_alike =
            |&[a, b]: &[ColumnId; 2]| types.contains_key(&a) && types.get(&a) == types.get(&b);
        for (subplan, subjects) in std::mem::take(&mut self.subjects) {
            let key = subplans[subplan].outputs.first().and_then(Expr::as_column);
            let pairs =
                subjects.into_iter().map(|subject| Some([subject?, key?]).filter(are_alike));
            if let Some(pairs) = pairs.collect::<Option<Vec<_>>>() {
                let how =
                    if self.filtering.contains(&subplan) { Use::Filtering } else { Use::Above };
                self.compared.extend(pairs.into_iter().map(|pair| (pair, how)));
                key_lists.insert(subplan);
            }
        }
        self.compared.retain(|it| are_alike(&it.0));
        self.uses.extend(self.compared.iter().map(|&([id, _], how)| (id, how)));
        let handed_on = self.handed_on.iter().map(|&(id, source)| [id, source]).filter(are_alike);
        let mut roots = UnionFind::default();
        handed_on.chain(self.compared.iter().map(|it| it.0)).for_each(|pair| roots.join(pair));

        let mut classes = BTreeMap::<ColumnId, Class>::new();
        for (&id, &data_type) in &types {
            let (columns, stored, is_key, leaves_table, is_joined, is_filtered) =
                Default::default();
            let new =
                Class { data_type, columns, stored, is_key, leaves_table, is_joined, is_filtered };
            classes.entry(roots.of(id)).or_insert(new).columns.push(id);
        }
        for &(scan, is_joined) in &self.scans {
            for (&id, _) in types.range(scan.ids()) {
                let class = classes.get_mut(&roots.of(id)).expect("it has a class");
                class.stored.push((scan, id - scan.first));
                class.is_joined |= is_joined;
                class.leaves_table |= is_joined;
            }
        }
        for &(id, how) in self.uses.iter().filter(|it| types.contains_key(&it.0)) {
            let class = classes.get_mut(&roots.of(id)).expect("it has a class");
            class.is_key = true;
            class.leaves_table |= how != Use::OnTable;
            class.is_filtered |= how == Use::Filtering;
        }
        Classes { all: classes.into_values().collect(), shared: self.shared, key_lists }
    }
}

/// Disjoint sets of columns, each named by one of them.
#[derive(Default)]
struct UnionFind(HashMap<ColumnId, ColumnId>);

impl UnionFind {
    fn of(&mut self, id: ColumnId) -> ColumnId {
        let root =
            std::iter::successors(Some(id), |it| self.0.get(it).copied()).last().unwrap_or(id);
        if root != id {
            self.0.insert(id, root);
        }
        root
    }

    fn join(&mut self, pair: [ColumnId; 2]) {
        let [a, b] = pair.map(|id| self.of(id));
        if a != b {
            self.0.insert(a.max(b), a.min(b));
        }
    }
}
