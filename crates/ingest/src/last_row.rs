//! Notices a last row that fits the table, and yet may be a total or a remark.

use std::path::Path;

use bitsift_io::Term;
use bitsift_value::{Cell, Column, DataType, float_of_key};

use crate::remarks::is_marked;

/// Such rows come from spreadsheets, which have no more rows than this.
const MOST_ROWS: usize = 1 << 20;
const LABELS: [&str; 6] = ["total", "sum", "gesamt", "итого", "合計", "合计"];

/// Follows the rows of one file.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct LastRow {
    rows: usize,
    /// For each column, in units of its last digit.
    sums: Vec<f64>,
    last: Vec<Option<f64>>,
    is_labelled: bool,
    is_remark: bool,
}

impl LastRow {
    pub fn add(&mut self, columns: &[Column]) {
        let rows = columns.first().map_or(0, Column::len);
        self.rows += rows;
        if rows == 0 || self.rows > MOST_ROWS {
            return;
        }
        self.sums.resize(columns.len(), 0.0);
        (self.last, self.is_labelled) = (Vec::new(), false);
        let first = Some(columns[0].cell(rows - 1)).filter(|it| matches!(it, Cell::Text(_)));
        self.is_remark = first.is_some_and(|it| it.text().contains(' ') && is_marked(it.text()))
            && columns.len() > 1
            && columns[1..].iter().all(|column| column.is_null(rows - 1));
        for (column, sum) in columns.iter().zip(&mut self.sums) {
            let number = |cell| match cell {
                Cell::Key(key) if column.data_type.is_float() => Some(float_of_key(key)),
                Cell::Key(key) => {
                    Some(i64::try_from(key).map_or_else(|_| key as f64, |it| it as f64))
                }
                _ => None,
            };
            let last = column.cell(rows - 1);
            if column.data_type.is_number() {
                *sum += column.cells().filter_map(number).sum::<f64>();
            } else if column.data_type == DataType::Text && last != Cell::Null {
                let text = last.text().to_lowercase();
                self.is_labelled |= LABELS.iter().any(|label| text.contains(label));
            }
            self.last.push(number(last).filter(|_| column.data_type.is_number()));
        }
    }

    /// With the rows of the file's next stretch.
    pub fn followed_by(self, mut later: LastRow) -> LastRow {
        if later.rows == 0 {
            return self;
        }
        later.sums.iter_mut().zip(self.sums).for_each(|(sum, earlier)| *sum += earlier);
        LastRow { rows: self.rows + later.rows, ..later }
    }

    pub fn notice(&self, path: &Path) -> Option<String> {
        let (path, option) = (path.display(), Term::SkipFooterOne);
        Some(format!("{path}: the last row {}, {option} leaves it out", self.suspicion()?))
    }

    /// What it seems to be.
    fn suspicion(&self) -> Option<&'static str> {
        match self.rows <= MOST_ROWS {
            true if self.is_the_sum() => Some("is the sum of the others; if it is a total"),
            true if self.is_remark => Some("has only some words; if they are a remark"),
            _ => None,
        }
    }

    /// Under a label, one column shows it, perhaps with rounding. Without one, all must.
    fn is_the_sum(&self) -> bool {
        let mut numbers = self
            .sums
            .iter()
            .zip(&self.last)
            .filter_map(|(sum, last)| Some((sum, (*last)?)))
            .peekable();
        let is_sum = |(sum, last): (&f64, f64), error: f64| {
            last != 0.0 && (sum - 2.0 * last).abs() <= error * last.abs()
        };
        match self.rows {
            ..3 => false,
            _ if self.is_labelled => numbers.any(|it| is_sum(it, 0.01)),
            3 => false,
            _ => numbers.peek().is_some() && numbers.all(|it| is_sum(it, 1e-12)),
        }
    }
}
