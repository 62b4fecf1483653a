//! Figures against their bars.

pub struct Report {
    pub missed: bool,
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn worst(samples: Vec<f64>) -> f64 {
    samples.into_iter().fold(0.0, f64::max)
}

impl Report {
    pub fn new(tmux: &str) -> Self {
        println!("{tmux:<58}{:>9}{:>9}{:>7}{:>9}", "ackmux", "baseline", "ratio", "bar");
        Self { missed: false }
    }

    /// One that has no bar.
    pub fn figure(&self, name: &str, figure: f64) {
        println!("{name:<58}{figure:>9.1}");
    }

    pub fn row(&mut self, name: &str, figure: f64, baseline: Option<f64>, bar: f64) {
        let against = baseline.map(|base| format!("{base:>9.1}{:>7.2}", figure / base));
        let verdict = if figure > bar { "  MISSED" } else { "" };
        println!("{name:<58}{figure:>9.1}{:>16}{bar:>9.1}{verdict}", against.unwrap_or_default());
        self.missed |= figure > bar;
    }
}
