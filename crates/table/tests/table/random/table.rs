//! Tables as plain values, with the extremes of each type among them.

use std::cmp::Ordering;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Boolean,
    Signed,
    Unsigned,
    Money,
    WideDecimal,
    Real,
    Double,
    Text,
    Date,
    Timestamp,
}

/// A value that is not NULL.
#[derive(Clone, Debug)]
pub struct Plain {
    pub printed: String,
    pub order: Order,
}

#[derive(Clone, Debug)]
pub enum Order {
    Exact(i128),
    Float(f64),
    /// Dates and timestamps too, whose printed forms sort as they do.
    AsPrinted,
}

pub struct Column {
    pub name: String,
    pub kind: Kind,
    pub pool: Vec<Plain>,
    /// Each row's place in `pool`.
    pub rows: Vec<Option<usize>>,
}

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: usize,
}

impl Plain {
    pub fn exact(units: i128, scale: usize) -> Plain {
        let digits = format!("{:0width$}", units.unsigned_abs(), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let (sign, point) = (if units < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
        Plain { printed: format!("{sign}{whole}{point}{fraction}"), order: Order::Exact(units) }
    }

    pub fn float(number: f64) -> Plain {
        Plain { printed: format!("{number:e}"), order: Order::Float(number) }
    }

    pub fn compare(&self, other: &Plain) -> Ordering {
        match (&self.order, &other.order) {
            (Order::Exact(a), Order::Exact(b)) => a.cmp(b),
            (Order::Float(a), Order::Float(b)) => {
                a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
            }
            _ => self.printed.cmp(&other.printed),
        }
    }
}

impl Kind {
    const ALL: [Kind; 10] = {
        use Kind::*;
        [Boolean, Signed, Unsigned, Money, WideDecimal, Real, Double, Text, Date, Timestamp]
    };

    pub fn sql(self) -> &'static str {
        let names = [
            "boolean",
            "bigint",
            "ubigint",
            "decimal(18,2)",
            "decimal(38,10)",
            "real",
            "double",
            "text",
            "date",
            "timestamp",
        ];
        names[self as usize]
    }

    pub fn scale(self) -> Option<usize> {
        match self {
            Kind::Signed | Kind::Unsigned => Some(0),
            Kind::Money => Some(2),
            Kind::WideDecimal => Some(10),
            _ => None,
        }
    }

    /// One of about `spread` ordinary values or, if `extreme`, perhaps one at the type's edge.
    pub fn value(self, rng: &mut Rng, spread: i128, extreme: bool) -> Plain {
        let extreme = extreme && rng.u8(..4) == 0;
        let ordinary = rng.i128(0..spread) - spread / 4;
        let mut pick =
            |edges: &[i128], ordinary| if extreme { *rng.choice(edges).unwrap() } else { ordinary };
        let text = |printed| Plain { printed, order: Order::AsPrinted };
        let widest = 10i128.pow(38) - 1;
        match self {
            Kind::Boolean => text((ordinary % 2 == 0).to_string()),
            Kind::Signed => {
                Plain::exact(pick(&[i64::MIN.into(), i64::MAX.into(), -1], ordinary), 0)
            }
            Kind::Unsigned => Plain::exact(pick(&[0, u64::MAX.into(), 1 << 63], ordinary.abs()), 0),
            Kind::Money => {
                Plain::exact(pick(&[1 - 10i128.pow(18), 10i128.pow(18) - 1], ordinary * 25), 2)
            }
            Kind::WideDecimal => Plain::exact(pick(&[widest, -widest, 1], ordinary << 70), 10),
            Kind::Real | Kind::Double => {
                let tiny = if self == Kind::Real { f32::from_bits(1).into() } else { 5e-324 };
                let edges = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0, tiny, -tiny];
                let number =
                    if extreme { *rng.choice(&edges).unwrap() } else { ordinary as f64 / 100.0 };
                Plain::float(if self == Kind::Real { (number as f32).into() } else { number })
            }
            Kind::Text if extreme => text(
                rng.choice([
                    "",
                    " a ",
                    "NA",
                    "\"",
                    "a,\nb",
                    "\0",
                    "%",
                    "it's",
                    "\u{10ffff}",
                    "007",
                ])
                .unwrap()
                .into(),
            ),
            Kind::Text => text(
                format!("{:o}", ordinary.abs())
                    .replace('1', "a")
                    .replace('2', "é")
                    .replace('3', "_"),
            ),
            Kind::Date | Kind::Timestamp => {
                let n = ordinary.abs();
                let year = pick(&[1, 1969, 9999], 1968 + n / 336 % 60);
                let date = format!("{year:04}-{:02}-{:02}", 1 + n / 28 % 12, 1 + n % 28);
                let fraction = if extreme {
                    *rng.choice(&[".000000001", ".999999999", ".5"]).unwrap()
                } else {
                    ""
                };
                let time = format!(" {:02}:00:{:02}{fraction}", n % 24, n % 60);
                text(if self == Kind::Date { date } else { date + &time })
            }
        }
    }
}

impl Column {
    fn random(rng: &mut Rng, name: String, kind: Kind, rows: usize) -> Column {
        let spread = *rng.choice(&[1, 3, 12, 200, 5_000, 10_000_000]).unwrap();
        let extreme = rng.u8(..3) == 0;
        let size = (2 * spread as usize).min(rows / 2 + 1);
        let mut pool: Vec<Plain> = (0..size).map(|_| kind.value(rng, spread, extreme)).collect();
        pool.sort_by(Plain::compare);
        let (shape, null_one_in) =
            (rng.u8(..4), *rng.choice(&[1, 2, 50, 1 << 30, 1 << 30, 1 << 30]).unwrap());
        let null_run = rng.usize(..=rows)..if rng.bool() { rows } else { rng.usize(..=rows) };
        let row = |row: usize| {
            let is_null = if null_one_in == 1 {
                null_run.contains(&row)
            } else {
                rng.u32(..null_one_in) == 0
            };
            (!is_null).then(|| match shape {
                0 => row * size / rows,
                1 => rng.usize(..size) >> rng.u32(..12),
                _ => rng.usize(..size),
            })
        };
        Column { rows: (0..rows).map(row).collect(), name, kind, pool }
    }

    pub fn get(&self, row: usize) -> Option<&Plain> {
        self.rows[row].map(|at| &self.pool[at])
    }
}

impl Table {
    pub fn random(rng: &mut Rng, rows: usize) -> Table {
        let kinds = Kind::ALL.into_iter().chain([Kind::Text, Kind::Signed]).enumerate();
        Table {
            columns: kinds
                .map(|(at, kind)| Column::random(rng, format!("c{at}"), kind, rows))
                .collect(),
            rows,
        }
    }

    pub fn csv(&self) -> String {
        let mut lines = vec![
            self.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>().join(","),
        ];
        for row in 0..self.rows {
            let field = |column: &Column| match column.get(row) {
                Some(text) if column.kind == Kind::Text => {
                    format!("\"{}\"", text.printed.replace('"', "\"\""))
                }
                other => other.map_or(String::new(), |value| value.printed.clone()),
            };
            lines.push(self.columns.iter().map(field).collect::<Vec<_>>().join(","));
        }
        lines.join("\n")
    }
}
