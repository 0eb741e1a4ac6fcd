use bitsift_value::{Cell, float_key};

/// Welford's running mean and sum of squared distances from it.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread {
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
