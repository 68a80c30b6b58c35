use crate::Vector;

/// The path of the estimate, in user columns.
#[derive(Default)]
pub struct Trace {
    /// How many rows had been read to reach each point.
    pub steps: Vec<usize>,
    pub estimates: Vec<Vector>,
}

impl Trace {
    /// A second point at the same step replaces the first.
    pub(crate) fn record(&mut self, step: usize, estimate: Vector) {
        if self.steps.last() == Some(&step) {
            self.steps.pop();
            self.estimates.pop();
        }
        self.steps.push(step);
        self.estimates.push(estimate);
    }

    pub(crate) fn revise(&mut self, estimate: Vector) {
        self.record(self.steps.last().copied().unwrap_or_default(), estimate);
    }

    /// Moves redundant column `j`'s coefficient onto the others, along its alias.
    pub(crate) fn retire(&mut self, j: usize, alias: &Vector) {
        for estimate in &mut self.estimates {
            estimate.axpy(-estimate[j] / alias[j], alias, 1.0);
            estimate[j] = 0.0;
        }
    }
}
