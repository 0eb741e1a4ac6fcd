//! Conditions, as SQL and as three-valued logic on one row.

use std::cmp::Ordering;

use fastrand::Rng;

use super::table::{Column, Kind, Order, Plain, Table};

pub enum Condition {
    Not(Box<Condition>),
    And(Vec<Condition>),
    Or(Vec<Condition>),
    /// SQL, and its truth for NULL and for each value in the column's pool.
    Test {
        sql: String,
        column: usize,
        for_null: Option<bool>,
        for_pool: Vec<Option<bool>>,
    },
}

/// `value`, or for exact numbers perhaps half a unit above it; `None` is NULL.
struct Literal {
    value: Option<Plain>,
    and_a_half: bool,
}

impl Literal {
    fn random(rng: &mut Rng, column: &Column) -> Literal {
        let value = match rng.u8(..40) {
            0 => None,
            1..8 => Some(column.kind.value(rng, 300, true)),
            _ => rng.choice(&column.pool).cloned(),
        };
        let is_natural = matches!(value, Some(Plain { order: Order::Exact(0..), .. }));
        Literal { value, and_a_half: is_natural && rng.u8(..8) == 0 }
    }

    fn sql(&self, kind: Kind) -> String {
        let Some(Plain { printed, order }) = &self.value else { return "NULL".into() };
        match order {
            _ if self.and_a_half => {
                format!("{printed}{}5", if kind.scale() == Some(0) { "." } else { "" })
            }
            Order::Float(number) if number.is_finite() => printed.clone(),
            Order::Exact(_) => printed.clone(),
            _ => quote(printed),
        }
    }

    /// How `value` compares with this.
    fn order_of(&self, value: &Plain) -> Option<Ordering> {
        let order = value.compare(self.value.as_ref()?);
        Some(if self.and_a_half { order.then(Ordering::Less) } else { order })
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn all(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    any(truths.map(not)).map(|truth| !truth)
}

fn any(mut truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut unknown = false;
    let found = truths.any(|truth| {
        unknown |= truth.is_none();
        truth == Some(true)
    });
    (found || !unknown).then_some(found)
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

fn like(text: &[char], pattern: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['%', rest @ ..], _) => (0..=text.len()).any(|skip| like(&text[skip..], rest)),
        ([wanted, rest @ ..], [found, more @ ..]) => {
            (*wanted == '_' || wanted == found) && like(more, rest)
        }
        _ => false,
    }
}

impl Condition {
    pub fn random(rng: &mut Rng, table: &Table, depth: u32) -> Condition {
        let parts = |rng: &mut Rng| {
            (0..rng.usize(2..4)).map(|_| Condition::random(rng, table, depth - 1)).collect()
        };
        match if depth == 0 { 9 } else { rng.u8(..8) } {
            0 => Condition::Not(Box::new(Condition::random(rng, table, depth - 1))),
            1 | 2 => Condition::And(parts(rng)),
            3 | 4 => Condition::Or(parts(rng)),
            _ => {
                // Favouring one column makes tests of it meet under AND and OR.
                let column = if rng.u8(..4) == 0 { 1 } else { rng.usize(..table.columns.len()) };
                Condition::test(rng, table, column)
            }
        }
    }

    fn test(rng: &mut Rng, table: &Table, at: usize) -> Condition {
        let column @ Column { name, kind, .. } = &table.columns[at];
        let negated = rng.u8(..3) == 0;
        let word = if negated { "NOT " } else { "" };
        let leaf = |sql, for_null: Option<bool>, truth: &dyn Fn(&Plain) -> Option<bool>| {
            let signed = |truth: Option<bool>| truth.map(|truth| truth != negated);
            let for_pool = column.pool.iter().map(|value| signed(truth(value))).collect();
            Condition::Test { sql, column: at, for_null: signed(for_null), for_pool }
        };
        let (a, b) = (Literal::random(rng, column), Literal::random(rng, column));
        match rng.u8(..9) {
            0 => leaf(format!("{name} IS {word}NULL"), Some(true), &|_| Some(false)),
            1 => leaf(
                format!("{name} {word}BETWEEN {} AND {}", a.sql(*kind), b.sql(*kind)),
                None,
                &|value| {
                    all([
                        a.order_of(value).map(Ordering::is_ge),
                        b.order_of(value).map(Ordering::is_le),
                    ]
                    .into_iter())
                },
            ),
            2 | 3 => {
                let length = *rng.choice(&[1, 2, 3, 6, 90]).unwrap();
                let mut items: Vec<Literal> =
                    (0..length).map(|_| Literal::random(rng, column)).collect();
                items.retain(|item| item.value.is_some() || length < 9);
                let list: Vec<String> = items.iter().map(|item| item.sql(*kind)).collect();
                leaf(format!("{name} {word}IN ({})", list.join(", ")), None, &|value| {
                    any(items.iter().map(|item| item.order_of(value).map(Ordering::is_eq)))
                })
            }
            4..7 if *kind == Kind::Text => {
                let mut pattern: Vec<char> = rng
                    .choice(&column.pool)
                    .unwrap()
                    .printed
                    .chars()
                    .take(rng.usize(..4))
                    .collect();
                (0..rng.usize(..3)).for_each(|_| {
                    pattern
                        .insert(rng.usize(..=pattern.len()), *rng.choice(&['%', '%', '_']).unwrap())
                });
                let sql = format!("{name} {word}LIKE {}", quote(&String::from_iter(&pattern)));
                leaf(sql, None, &|value| {
                    Some(like(&value.printed.chars().collect::<Vec<_>>(), &pattern))
                })
            }
            _ => {
                let tests = [
                    Ordering::is_lt,
                    Ordering::is_le,
                    Ordering::is_eq,
                    Ordering::is_ne,
                    Ordering::is_ge,
                    Ordering::is_gt,
                ];
                let (operators, pick) = (["<", "<=", "=", "<>", ">=", ">"], rng.usize(..6));
                let (operator, literal, mirrored) =
                    (operators[pick], a.sql(*kind), rng.u8(..4) == 0);
                let (left, right) = if mirrored { (&literal, name) } else { (name, &literal) };
                leaf(format!("{word}{left} {operator} {right}"), None, &|value| {
                    a.order_of(value)
                        .map(|order| tests[pick](if mirrored { order.reverse() } else { order }))
                })
            }
        }
    }

    pub fn sql(&self) -> String {
        let join = |parts: &[Condition], word| {
            format!("({})", parts.iter().map(Condition::sql).collect::<Vec<_>>().join(word))
        };
        match self {
            Condition::Not(inner) => format!("NOT ({})", inner.sql()),
            Condition::And(parts) => join(parts, " AND "),
            Condition::Or(parts) => join(parts, " OR "),
            Condition::Test { sql, .. } => sql.clone(),
        }
    }

    pub fn truth(&self, table: &Table, row: usize) -> Option<bool> {
        match self {
            Condition::Not(inner) => not(inner.truth(table, row)),
            Condition::And(parts) => all(parts.iter().map(|part| part.truth(table, row))),
            Condition::Or(parts) => any(parts.iter().map(|part| part.truth(table, row))),
            Condition::Test { column, for_null, for_pool, .. } => {
                table.columns[*column].rows[row].map_or(*for_null, |at| for_pool[at])
            }
        }
    }
}
