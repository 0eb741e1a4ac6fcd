//! Finds the columns that an expression reads, and puts other things in their place.

use std::convert::Infallible;

use bitsift_value::{DataType, Result};

use super::{Expr, Function, Subquery, Uses, logic};

impl Expr {
    fn arguments(&self) -> &[Expr] {
        self.as_call().map_or(&[], |(_, arguments)| arguments)
    }

    pub fn for_each_column(&self, visit: &mut dyn FnMut(usize, DataType)) {
        match self.as_column() {
            Some(column) => visit(column, self.data_type),
            None if self.uses == Uses::Nothing => {}
            None => self.arguments().iter().for_each(|it| it.for_each_column(visit)),
        }
    }

    pub fn for_each_subquery(&self, visit: &mut dyn FnMut(&Subquery)) {
        let Some((function, arguments)) = self.as_call().filter(|_| self.has_subquery()) else {
            return;
        };
        if let Function::Subquery(subquery) = function {
            visit(subquery);
        }
        arguments.iter().for_each(|it| it.for_each_subquery(visit));
    }

    /// Adds the columns that it reads and that are not yet in `columns`.
    pub fn list_columns(&self, columns: &mut Vec<usize>) {
        self.for_each_column(&mut |it, _| columns.extend((!columns.contains(&it)).then_some(it)));
    }

    pub fn reads_any(&self, is_meant: &dyn Fn(usize) -> bool) -> bool {
        match self.uses {
            Uses::Nothing => false,
            Uses::Column(column) => is_meant(column),
            Uses::Columns => self.arguments().iter().any(|it| it.reads_any(is_meant)),
        }
    }

    pub fn reads(&self, column: usize) -> bool {
        self.reads_any(&|it| it == column)
    }

    /// The same with other numbers for its columns.
    pub fn map_columns(&self, map: &dyn Fn(usize) -> usize) -> Expr {
        match self.as_column() {
            Some(column) => Expr::column(map(column), self.data_type),
            None if self.uses == Uses::Nothing => self.clone(),
            None => {
                let Ok(mapped) = self.map_arguments(|it| Ok::<_, Infallible>(it.map_columns(map)));
                mapped
            }
        }
    }

    /// Where a table has `ordinals` of its stored columns: the same with each value that is made from one
    /// of those read as it is stored.
    pub fn with_stored(&self, ordinals: &[(usize, Expr)]) -> Expr {
        self.with_ordinals(ordinals, false)
    }

    /// The same, and with the other uses of those ordinals replaced by their definitions.
    pub fn inlining(&self, ordinals: &[(usize, Expr)]) -> Expr {
        self.with_ordinals(ordinals, true)
    }

    fn with_ordinals(&self, ordinals: &[(usize, Expr)], inlines: bool) -> Expr {
        let definition =
            |id: Option<usize>| ordinals.iter().find(|it| Some(it.0) == id).map(|it| &it.1);
        match self.as_call() {
            _ if ordinals.is_empty() || !self.reads_any(&|id| definition(Some(id)).is_some()) => {
                self.clone()
            }
            Some((Function::ValueOf(_), [ordinal]))
                if let Some(own) = definition(ordinal.as_column()) =>
            {
                own.arguments()[0].clone()
            }
            Some((Function::IsNull | Function::Compare(_) | Function::Same, arguments))
                if arguments.iter().all(|it| definition(it.as_column()).is_some()) =>
            {
                let stored = |it: &Expr| {
                    definition(it.as_column()).map(|own| own.arguments()[0].clone()).ok_or(())
                };
                self.map_arguments(stored).unwrap_or_else(|()| self.clone())
            }
            Some(_) => {
                let Ok(mapped) = self
                    .map_arguments(|it| Ok::<_, Infallible>(it.with_ordinals(ordinals, inlines)));
                mapped
            }
            None => definition(self.as_column()).filter(|_| inlines).unwrap_or(self).clone(),
        }
    }

    /// The same with each column that has one of `definitions` replaced by that.
    pub fn substitute(&self, definitions: &[(usize, Expr)]) -> Result<Expr> {
        let definition = |column| definitions.iter().find(|it| it.0 == column).map(|it| &it.1);
        self.transform(&mut |part| {
            Ok(match part.as_column() {
                Some(column) => Some(definition(column).unwrap_or(part).clone()),
                None => (part.uses == Uses::Nothing).then(|| part.clone()),
            })
        })
    }

    /// Replaces each outermost part for which `replace` has something of the same type. A part that
    /// becomes a constant is then treated as if it had been typed.
    pub fn transform(
        &self,
        replace: &mut dyn FnMut(&Expr) -> Result<Option<Expr>>,
    ) -> Result<Expr> {
        if let Some(replaced) = replace(self)? {
            return Ok(replaced);
        }
        let Some((function, old)) = self.as_call() else { return Ok(self.clone()) };
        let new = old
            .iter()
            .map(|it| crate::stack::deeper(|| it.transform(replace)))
            .collect::<Result<Vec<_>>>()?;
        let has_constant = new.iter().any(|it| it.as_constant().is_some());
        match (function, &new[..]) {
            _ if new == old => Ok(self.clone()),
            (Function::Compare(comparison), [a, b]) if has_constant => {
                logic::compare(a.clone(), *comparison, b.clone())
            }
            (Function::Same, [a, b]) if has_constant => logic::is_same(a.clone(), b.clone()),
            _ => Expr::apply(function.clone(), self.data_type, new),
        }
    }
}
