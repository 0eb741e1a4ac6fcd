//! Variances and covariances.
//!
//! Where groups are few, each sums the distances of some thousand values from the first of them. That
//! needs no division, and is near enough to their mean to lose few digits.

use bitsift_value::{Cell, Column, float_key, float_of_key};

use super::scatter::{FewGroups, for_each_key, for_each_state};

/// The float that `keys` have in the first row of `group`.
fn first_of(group: u32, few: &FewGroups, keys: &[i64]) -> f64 {
    few.of_rows.iter().position(|&it| it == group).map_or(0.0, |row| float_of_key(keys[row].into()))
}

/// Welford's running mean and sum of squared distances from it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    /// Adds each of `values` to the spread of its group.
    pub fn add_each(spreads: &mut [Spread], values: &Column, groups: &[u32]) {
        let spread = |keys: &[i64], few: &FewGroups, group: u32, count: f64| {
            let first = first_of(group, few, keys);
            let lanes = few.fold(group, [keys], [first], move |[sum, squares], [it]| {
                [sum + (it - first), squares + (it - first) * (it - first)]
            });
            let [sum, squares] = lanes.map(|it| it.iter().sum::<f64>());
            let (mean, squares) = (first + sum / count, squares - sum * (sum / count));
            squares.is_finite().then_some(Spread { count, mean, squares })
        };
        match values.narrow().zip(FewGroups::new(groups, &[values.nulls()])) {
            Some((keys, few))
                if few.add_finite(
                    spreads,
                    |group, count| spread(keys, &few, group, count.into()),
                    Spread::absorb,
                ) => {}
            _ => for_each_key(spreads, values, groups, |spread, key| {
                spread.absorb(Spread { count: 1.0, mean: float_of_key(key), squares: 0.0 })
            }),
        }
    }

    #[inline]
    pub fn absorb(&mut self, other: Spread) {
        if other.count > 0.0 {
            let (distance, share) =
                (other.mean - self.mean, other.count / (self.count + other.count));
            self.squares += other.squares + distance * self.count * distance * share;
            self.mean += distance * share;
            self.count += other.count;
        }
    }

    /// As [`CoSpread::to_bytes`], for each value paired with itself.
    pub fn to_bytes(self) -> Vec<u8> {
        CoSpread { count: self.count, means: [self.mean; 2], products: self.squares }.to_bytes()
    }

    pub fn variance(self, of_sample: bool) -> Cell<'static> {
        let divisor = self.count - f64::from(u8::from(of_sample));
        if divisor > 0.0 { Cell::Key(float_key(self.squares / divisor)) } else { Cell::Null }
    }
}

/// The same for the products of two values' distances.
#[derive(Clone, Copy, Default)]
pub(crate) struct CoSpread {
    count: f64,
    means: [f64; 2],
    products: f64,
}

impl CoSpread {
    /// Adds each pair of values in which neither is NULL to the spread of its group.
    pub fn add_each(spreads: &mut [CoSpread], [left, right]: [&Column; 2], groups: &[u32]) {
        let spread = |keys: [&[i64]; 2], few: &FewGroups, group: u32, count: f64| {
            let first = keys.map(|it| first_of(group, few, it));
            let lanes = few.fold(group, keys, first, move |[of_a, of_b, products], [a, b]| {
                let (a, b) = (a - first[0], b - first[1]);
                [of_a + a, of_b + b, products + a * b]
            });
            let [of_a, of_b, products] = lanes.map(|it| it.iter().sum::<f64>());
            let means = [first[0] + of_a / count, first[1] + of_b / count];
            let products = products - of_a * (of_b / count);
            products.is_finite().then_some(CoSpread { count, means, products })
        };
        match (
            left.narrow(),
            right.narrow(),
            FewGroups::new(groups, &[left.nulls(), right.nulls()]),
        ) {
            (Some(a), Some(b), Some(few))
                if few.add_finite(
                    spreads,
                    |group, count| spread([a, b], &few, group, count.into()),
                    CoSpread::absorb,
                ) => {}
            _ => for_each_state(spreads, groups, |spread, row| {
                if !left.is_null(row) && !right.is_null(row) {
                    let means = [left, right].map(|it| it.cell(row).float());
                    spread.absorb(CoSpread { count: 1.0, means, products: 0.0 });
                }
            }),
        }
    }

    #[inline]
    pub fn absorb(&mut self, other: CoSpread) {
        if other.count > 0.0 {
            let share = other.count / (self.count + other.count);
            let distances = [0, 1].map(|at| other.means[at] - self.means[at]);
            self.products += other.products + distances[0] * self.count * distances[1] * share;
            self.means = [0, 1].map(|at| self.means[at] + distances[at] * share);
            self.count += other.count;
        }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [self.count, self.means[0], self.means[1], self.products].map(f64::to_ne_bytes).concat()
    }

    /// Adds each of `states`, which are such bytes or NULL, to the spread of its group.
    pub fn absorb_each(spreads: &mut [CoSpread], states: &Column, groups: &[u32]) {
        for_each_state(spreads, groups, |spread, row| {
            if let Cell::Text(bytes) = states.cell(row) {
                let [count, left, right, products] =
                    bytemuck::pod_read_unaligned::<[f64; 4]>(bytes);
                spread.absorb(CoSpread { count, means: [left, right], products });
            }
        })
    }

    pub fn covariance(self, of_sample: bool) -> Cell<'static> {
        Spread { count: self.count, mean: 0.0, squares: self.products }.variance(of_sample)
    }
}
