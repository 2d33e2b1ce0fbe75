//! Intervals and estimates for a number of passes among a number of attempts.

/// For 95% confidence.
const Z: f64 = 1.959_964;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Proportion {
    pub hits: usize,
    pub of: usize,
}

impl Proportion {
    pub(crate) fn rate(self) -> f64 {
        self.hits as f64 / self.of.max(1) as f64
    }

    /// Wilson's score interval, which stays honest for few attempts and for rates near 0 or 1.
    pub(crate) fn interval(self) -> [f64; 2] {
        let (rate, n) = (self.rate(), self.of.max(1) as f64);
        let centre = rate + Z * Z / (2.0 * n);
        let reach = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
        let [low, high] = [centre - reach, centre + reach].map(|end| end / (1.0 + Z * Z / n));
        [if self.hits == 0 { 0.0 } else { low }, if self.hits == self.of { 1.0 } else { high }]
    }

    /// Newcombe's interval for this rate less the other.
    pub(crate) fn interval_over(self, other: Self) -> [f64; 2] {
        let ([low, high], [other_low, other_high]) = (self.interval(), other.interval());
        let difference = self.rate() - other.rate();
        [
            difference - (self.rate() - low).hypot(other_high - other.rate()),
            difference + (high - self.rate()).hypot(other.rate() - other_low),
        ]
    }

    /// pass^k: the chance that `k` attempts, drawn from these, all pass.
    pub(crate) fn all_of(self, k: usize) -> f64 {
        (0..k)
            .map(|drawn| self.hits.saturating_sub(drawn) as f64 / (self.of - drawn) as f64)
            .product()
    }

    /// pass@k: the chance that at least one of them does.
    pub(crate) fn any_of(self, k: usize) -> f64 {
        1.0 - Self { hits: self.of - self.hits, of: self.of }.all_of(k)
    }
}

#[cfg(test)]
mod tests {
    use super::Proportion;

    fn rounded(ends: [f64; 2]) -> [f64; 2] {
        ends.map(|end| (end * 1e4).round() / 1e4)
    }

    /// The expected values are from Newcombe's two papers in Statistics in Medicine 17 (1998).
    #[test]
    fn the_intervals_are_the_published_ones() {
        assert_eq!(rounded(Proportion { hits: 81, of: 263 }.interval()), [0.2553, 0.3662]);
        assert_eq!(rounded(Proportion { hits: 0, of: 20 }.interval()), [0.0, 0.1611]);
        assert_eq!(
            rounded(Proportion { hits: 56, of: 70 }.interval_over(Proportion { hits: 48, of: 80 })),
            [0.0524, 0.3339]
        );
    }

    #[test]
    fn of_the_six_pairs_among_four_attempts_one_passes_twice_and_five_at_least_once() {
        let count = Proportion { hits: 2, of: 4 };
        assert_eq!(rounded([count.all_of(2), count.any_of(2)]), rounded([1.0 / 6.0, 5.0 / 6.0]));
    }
}
