//! The operators on addresses and networks.

use bitsift_value::{DataType, Result};
use sqlparser::ast::{self, BinaryOperator, CastKind};

use super::expression::ExprBinder;
use crate::addresses::{Containment, notice_of_network};
use crate::expr::{self, Expr};
use crate::sql::unwrap_parentheses;

/// The test of networks that `operator` may be.
pub(super) fn containment(operator: &BinaryOperator) -> Option<Containment> {
    use BinaryOperator::{Custom, PGBitwiseShiftLeft, PGBitwiseShiftRight};
    matches!(operator, Custom(_) | PGBitwiseShiftLeft | PGBitwiseShiftRight)
        .then(|| Containment::named(&operator.to_string()))?
}

fn is_inet(data_type: &ast::DataType) -> bool {
    matches!(&*data_type.to_string().to_lowercase(), "inet" | "cidr")
}

impl ExprBinder<'_> {
    /// `<<` and `>>` shift bits, unless both sides are text.
    pub(super) fn contained(
        self,
        left: &ast::Expr,
        operator: &BinaryOperator,
        containment: Containment,
        right: &ast::Expr,
    ) -> Result<Expr> {
        let (left, right) = (self.address(left)?, self.address(right)?);
        let is_number = |side: &Expr| {
            side.data_type != DataType::Text
                || side.as_constant().is_some_and(|it| it.text().trim().parse::<i128>().is_ok())
        };
        if containment.is_shift()
            && (is_number(&left) || is_number(&right) || left.is_null() && right.is_null())
        {
            return expr::call(&operator.to_string(), vec![left, right]);
        }
        containment.of(left, right)
    }

    /// Addresses are text here, so the cast that DuckDB and PostgreSQL need changes nothing.
    fn address(self, syntax: &ast::Expr) -> Result<Expr> {
        match unwrap_parentheses(syntax) {
            ast::Expr::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } if is_inet(data_type) => self.bind(expr),
            other => self.bind(other),
        }
    }

    /// Tells the user if one of the `items` after `IN` is a network.
    pub(super) fn tell_of_networks(self, items: &[Expr]) {
        let texts = items.iter().filter(|it| it.is_untyped()).filter_map(Expr::as_constant);
        let notices = &mut self.scope.binder.notices.borrow_mut();
        let has_paths = self.scope.binder.catalog.has_paths();
        let notice = texts.filter_map(|it| notice_of_network(it, has_paths)).next();
        let notice = notice.filter(|it| !notices.contains(it));
        notices.extend(notice);
    }
}
