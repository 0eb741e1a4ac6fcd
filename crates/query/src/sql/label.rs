//! Names as SQL spells them.

use sqlparser::ast::{
    DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectNamePart,
};

use sqlparser::keywords::RESERVED_FOR_COLUMN_ALIAS;
use sqlparser::tokenizer::Token;

use super::unwrap_parentheses;

/// Deeper parts are named as they were written.
const DEEPEST: usize = 32;

/// The name of a result's column that has no alias: DuckDB's for the usual ones.
pub(crate) fn label(expr: &Expr) -> String {
    let label = label_at(expr, 0);
    // A subquery may read a signed URL.
    if label.contains("FROM ") { bitsift_io::remote::hide_secrets(&label).into() } else { label }
}

fn label_at(expr: &Expr, depth: usize) -> String {
    let inner = |expr: &Expr| label_at(expr, depth + 1);
    match unwrap_parentheses(expr) {
        _ if depth == DEEPEST => expr.to_string(),
        Expr::Identifier(name)
            if name.value.chars().all(|it| it.is_alphanumeric() || it == '_') =>
        {
            name.value.clone()
        }
        Expr::BinaryOp { left, op, right } => format!("({} {op} {})", inner(left), inner(right)),
        Expr::Function(call)
            if let FunctionArguments::List(list) = &call.args
                && call.within_group.is_empty()
                && call.over.is_none()
                && list.clauses.is_empty() =>
        {
            let argument = |argument: &FunctionArg| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(inner(expr)),
                _ => None,
            };
            let arguments = list.args.iter().filter_map(argument).collect::<Vec<_>>().join(", ");
            let name = match &call.name.0[..] {
                [ObjectNamePart::Identifier(word)] => word.value.to_lowercase(),
                _ => call.name.to_string(),
            };
            let name = if name == "count" && arguments.is_empty() { "count_star" } else { &name };
            let distinct = if list.duplicate_treatment == Some(DuplicateTreatment::Distinct) {
                "DISTINCT "
            } else {
                ""
            };
            let filter =
                call.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", inner(filter)));
            [name, "(", distinct, &arguments, ")", &filter.unwrap_or_default()].concat()
        }
        other => other.to_string(),
    }
}

/// A column's name as SQL has to spell it.
///
/// ```
/// assert_eq!(["age", "order", "a \"b\""].map(bitsift_query::quote_name), ["age", "\"order\"", "\"a \"\"b\"\"\""]);
/// ```
pub fn quote_name(name: &str) -> String {
    let is_word = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let is_reserved = matches!(Token::make_keyword(name), Token::Word(word) if RESERVED_FOR_COLUMN_ALIAS.contains(&word.keyword));
    if is_word && !is_reserved { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
