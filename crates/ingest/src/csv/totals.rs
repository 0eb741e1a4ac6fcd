//! Notices a last row that is the sum of the others, which would double every sum.

use bitsift_value::{Cell, Column, DataType, float_of_key};

/// Such rows come from spreadsheets, which have no more rows than this.
const MOST_ROWS: usize = 1 << 20;
const LABELS: [&str; 6] = ["total", "sum", "gesamt", "итого", "合計", "合计"];

/// Follows the rows of one file.
#[derive(Default)]
pub(super) struct Totals {
    rows: usize,
    /// For each column, in units of its last digit.
    sums: Vec<f64>,
    last: Vec<Option<f64>>,
    is_labelled: bool,
}

impl Totals {
    pub fn add(&mut self, columns: &[Column]) {
        let rows = columns.first().map_or(0, Column::len);
        self.rows += rows;
        if rows == 0 || self.rows > MOST_ROWS {
            return;
        }
        self.sums.resize(columns.len(), 0.0);
        (self.last, self.is_labelled) = (Vec::new(), false);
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

    /// Under a label, one column shows it, perhaps with rounding. Without one, all must.
    pub fn is_last_row_the_sum(&self) -> bool {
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
            rows if rows > MOST_ROWS => false,
            _ if self.is_labelled => numbers.any(|it| is_sum(it, 0.01)),
            3 => false,
            _ => numbers.peek().is_some() && numbers.all(|it| is_sum(it, 1e-12)),
        }
    }
}
