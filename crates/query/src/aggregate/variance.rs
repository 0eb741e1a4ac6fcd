use bitsift_value::{Cell, float_key};

/// Welford's running mean and sum of squared distances from it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    #[inline]
    pub fn add(&mut self, number: f64) {
        self.absorb(Spread { count: 1.0, mean: number, squares: 0.0 });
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
    #[inline]
    pub fn add(&mut self, first: f64, second: f64) {
        self.absorb(CoSpread { count: 1.0, means: [first, second], products: 0.0 });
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

    pub fn covariance(self, of_sample: bool) -> Cell<'static> {
        Spread { count: self.count, mean: 0.0, squares: self.products }.variance(of_sample)
    }
}
