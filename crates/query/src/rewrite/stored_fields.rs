//! Reads a field of an object from its own column, where the table has one. The operators in between
//! then hand that column on.

use bitsift_value::{DataType, Result, nesting};

use crate::expr::cast::cast;
use crate::expr::{Expr, Member, Reading, Step};
use crate::plan::{Arena, ColumnId, Plan, Projection, Scan};
use crate::stack::deeper;

pub(crate) fn read_stored_fields(root: &mut Projection, arena: &Arena) -> Result<()> {
    let mut subplans = arena.subplans.take();
    for at in 0..=subplans.len() {
        let (earlier, rest) = subplans.split_at_mut(at);
        let projection = rest.first_mut().unwrap_or(root);
        let mut supplier = Supplier { subplans: earlier, arena };
        projection.plan.try_rewrite(&mut |plan| supplier.in_operator(plan))?;
        supplier.in_outputs(projection)?;
    }
    arena.subplans.replace(subplans);
    Ok(())
}

struct Supplier<'a> {
    subplans: &'a mut [Projection],
    arena: &'a Arena,
}

impl Supplier<'_> {
    fn in_operator(&mut self, plan: &mut Plan) -> Result<()> {
        match plan {
            Plan::Union { inputs, .. } => inputs.iter_mut().try_for_each(|it| self.in_outputs(it)),
            Plan::Recursive { start, step, .. } => {
                self.in_outputs(start).and(self.in_outputs(step))
            }
            _ => {
                let mut exprs = Vec::new();
                plan.for_each_expr(&mut |expr| exprs.push(expr.clone()));
                let replaced = exprs.iter().map(|it| self.replaced(it, &mut plan.inputs_mut()));
                let mut replaced = replaced.collect::<Result<Vec<_>>>()?.into_iter();
                plan.for_each_expr_mut(&mut |expr| *expr = replaced.next().expect("as many"));
                Ok(())
            }
        }
    }

    fn in_outputs(&mut self, Projection { plan, outputs }: &mut Projection) -> Result<()> {
        for output in outputs {
            *output = self.replaced(output, &mut [plan])?;
        }
        Ok(())
    }

    /// `expr`, which reads `inputs`, with columns in place of the members that have them.
    fn replaced(&mut self, expr: &Expr, inputs: &mut [&mut Plan]) -> Result<Expr> {
        let expr = expr.map_arguments(|it| deeper(|| self.replaced(it, inputs)))?;
        let stored = match Member::of(&expr) {
            Some((member, text)) if member.may_be_stored => self.among(inputs, text, member)?,
            _ => None,
        };
        Ok(stored.unwrap_or(expr))
    }

    /// The `member` of `text`, if that is a column of one of `inputs` that can supply it.
    fn among(
        &mut self,
        inputs: &mut [&mut Plan],
        text: &Expr,
        member: &Member,
    ) -> Result<Option<Expr>> {
        let Some(id) = text.as_column() else { return Ok(None) };
        match inputs.iter_mut().find(|it| it.columns().contains(id)) {
            Some(input) => deeper(|| self.supply(input, id, member)),
            None => Ok(None),
        }
    }

    /// Makes `plan` offer the `member` of its column `id`.
    fn supply(&mut self, plan: &mut Plan, id: ColumnId, member: &Member) -> Result<Option<Expr>> {
        let arena = self.arena;
        match plan {
            Plan::Scan(scan) => stored(scan, id, member),
            // A field depends on its object, so as a further key it makes no further group.
            Plan::Project { input, columns, .. } | Plan::Aggregate { input, keys: columns, .. }
                if columns.iter().any(|it| it.0 == id) =>
            {
                let text = &columns.iter().find(|it| it.0 == id).expect("it is there").1;
                let Some(value) = self.among(&mut [input], text, member)? else { return Ok(None) };
                let known = columns.iter().find(|it| it.1 == value).map(|it| it.0);
                let new = || columns.push_mut((arena.column(value.data_type).0, value)).0;
                Ok(Some(arena.expr(known.unwrap_or_else(new))))
            }
            Plan::Shared { subplan, columns } => {
                let (earlier, rest) = self.subplans.split_at_mut(*subplan);
                let Projection { plan, outputs } = &mut rest[0];
                let at = columns.iter().find(|it| it.0 == id).expect("it is there").1;
                let mut supplier = Supplier { subplans: earlier, arena };
                let value = supplier.among(&mut [plan], &outputs[at], member)?;
                Ok(value.map(|value| {
                    let (new, column) = arena.column(value.data_type);
                    let at = outputs.iter().position(|it| *it == value).unwrap_or(outputs.len());
                    outputs.extend((at == outputs.len()).then_some(value));
                    columns.push((new, at));
                    column
                }))
            }
            Plan::Union { inputs, columns } => {
                let at = columns.iter().position(|&it| it == id).expect("it is there");
                for Projection { plan, outputs } in inputs {
                    let value = member.clone().taken_from(outputs[at].clone())?;
                    outputs.push(self.replaced(&value, &mut [plan])?);
                }
                Ok(Some(arena.expr(*columns.push_mut(arena.column(member.data_type()).0))))
            }
            Plan::Aggregate { .. } | Plan::Recursive { .. } => Ok(None),
            _ => self.among(&mut plan.inputs_mut(), &arena.expr(id), member),
        }
    }
}

fn stored(scan: &Scan, id: ColumnId, member: &Member) -> Result<Option<Expr>> {
    let (fields, mut column) = (&scan.table.fields, id - scan.first);
    for step in &member.path {
        let mut children = nesting::children(fields, &scan.table.field(column).name);
        match children.find(|it| matches!(step, Step::Key(key) if key == it.1)) {
            Some((child, _)) => column = child,
            None => return Ok(None),
        }
    }
    let (own, wanted) = (scan.table.field(column).data_type, member.data_type());
    // Only these print as JSON spells them.
    let is_verbatim =
        matches!(own, DataType::Text | DataType::BigInt | DataType::UBigInt | DataType::Boolean);
    let suits = match member.reading {
        Reading::Field(_) => own == wanted || is_verbatim && wanted == DataType::Text,
        _ => is_verbatim && !member.path.is_empty(),
    };
    suits.then(|| cast(Expr::column(scan.first + column, own), wanted)).transpose()
}
