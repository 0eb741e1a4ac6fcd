//! Ertl's estimator, which holds from one key to 2^64 with no table and no change of method.

use std::f64::consts::LN_2;

/// With `unbiased`, it also takes out the bias that a finite number of registers gives.
pub fn from_registers(registers: &[u8], unbiased: bool) -> f64 {
    let (count, last_rank) = (registers.len() as f64, 65 - registers.len().ilog2() as usize);
    let mut with_rank = [0u32; 64];
    registers.iter().for_each(|&rank| with_rank[usize::from(rank & 63)] += 1);
    let [empty, saturated] = [0, last_rank].map(|rank| f64::from(with_rank[rank]) / count);

    let ranked = with_rank[1..last_rank]
        .iter()
        .rev()
        .fold(count * tau(1.0 - saturated), |sum, &with| (sum + f64::from(with)) / 2.0);
    let estimate = count * count / (2.0 * LN_2) / (ranked + count * sigma(empty));
    // The bias goes from that of counting empty registers to that of the harmonic mean.
    let bias = (0.5 + (3.0 * LN_2 - 1.5) * (1.0 - empty)) / count;
    if unbiased { estimate / (1.0 + bias) } else { estimate }
}

/// Stands in for the empty registers.
fn sigma(mut share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut sum, mut weight) = (share, 1.0);
    while share > 0.0 {
        share *= share;
        (sum, weight) = (sum + share * weight, 2.0 * weight);
    }
    sum
}

/// Stands in for the registers at the highest rank.
fn tau(share: f64) -> f64 {
    let (mut root, mut sum) = (share, 1.0 - share);
    for halvings in 1..60 {
        root = root.sqrt();
        sum -= (1.0 - root).powi(2) * 0.5f64.powi(halvings);
    }
    sum / 3.0
}
