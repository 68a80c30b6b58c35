//! Cross-products of a design that serves several predictors.

use crate::design::{Block, Design, Gram, GramScratch, Precision};
use crate::{BLOCK_ROWS, Matrix};

/// A `Gram` for each pair of predictors.
pub struct StackedGram {
    predictors: usize,
    grams: Vec<Gram>,
}

fn pairs(predictors: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..predictors).flat_map(|k| (0..=k).map(move |l| (k, l)))
}

impl StackedGram {
    pub fn count(predictors: usize) -> usize {
        predictors * (predictors + 1) / 2
    }

    pub fn zeros(design: &Design, predictors: usize) -> Self {
        Self { predictors, grams: pairs(predictors).map(|_| Gram::zeros(design)).collect() }
    }

    pub fn merge(&mut self, other: &Self) {
        self.grams.iter_mut().zip(&other.grams).for_each(|(mine, theirs)| mine.merge(theirs));
    }

    /// `weigh` fills in the rows' weights for a pair of predictors.
    pub fn add(
        &mut self,
        block: &Block,
        scratch: &mut GramScratch,
        weigh: impl Fn(usize, usize, &mut [f64]),
    ) {
        let weights = &mut [0.0; BLOCK_ROWS][..block.rows()];
        for ((k, l), gram) in pairs(self.predictors).zip(&mut self.grams) {
            weigh(k, l, weights);
            gram.add(block, weights, Precision::Double, scratch);
        }
    }

    pub fn into_matrix(mut self, design: &Design) -> Matrix {
        if self.predictors == 1 {
            return self.grams.remove(0).into_matrix(design);
        }
        let columns = design.columns();
        let mut matrix = Matrix::zeros(self.predictors * columns, self.predictors * columns);
        for ((k, l), gram) in pairs(self.predictors).zip(self.grams) {
            let part = gram.into_matrix(design);
            matrix.view_mut((l * columns, k * columns), part.shape()).copy_from(&part);
        }
        matrix.fill_lower_triangle_with_upper_triangle();
        matrix
    }
}
