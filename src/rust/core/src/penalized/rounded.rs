//! A copy of the working set in single precision, for the many products of a path's conjugate
//! gradients. It only proposes steps: scores and deviances always come from the columns themselves.

use std::ops::Range;

use pulp::Simd;

use super::column::{ByClass, Column, add_by_class, add_columns};
use super::cross::suits_panel;
use super::likelihood::RowCurvature;
use super::passes::slabs;
use super::sliced::Sliced;
use crate::kernels::vector::{add_scaled, all, apply, dot, range};
use crate::parallel::Cost;
use crate::{Result, Workers};

const MOST_BYTES: usize = 64 << 20;
/// A column with a larger standardised value than this would swamp the others' digits.
const LARGEST_VALUE: f64 = 1e4;
/// Shares of a vector's largest value that count as zero, since subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-20;
/// Laying out sparse columns costs about as much as this many products with them as they are.
const LAYOUT_PRODUCTS: f64 = 3.0;
/// Dense columns are read this many at a time.
const GROUP: usize = 4;

#[derive(Default)]
pub struct Rounded {
    /// How many members it has seen.
    size: usize,
    /// For each class, the members that are held with a value for every row.
    dense: Vec<Vec<(usize, Vec<f32>)>>,
    /// The sparse members, scaled but not centred. The first `laid_out` are held both ways.
    sparse: Vec<usize>,
    laid_out: usize,
    /// For each class, what centring takes from those that are laid out, by member.
    shifts: Vec<Vec<f64>>,
    by_row: Sliced,
    by_member: Sliced,
    /// The work spent on the other sparse members since the last layout.
    spent: f64,
    /// Members that are always read as they are.
    extreme: Vec<usize>,
}

impl Rounded {
    pub fn has_room_for(columns: &[Column], rows: usize) -> bool {
        let bytes = |c: &Column| if suits_panel(c, rows) { 4 * rows } else { 16 * c.rows().len() };
        columns.iter().map(bytes).sum::<usize>() <= MOST_BYTES
    }

    /// Takes in the members that are new, where that is worth its cost.
    pub fn extend(&mut self, columns: &[Column], [classes, rows]: [usize; 2]) {
        self.dense.resize(classes, Vec::new());
        let mut values = Vec::new();
        for (k, column) in columns.iter().enumerate().skip(self.size) {
            let is_dense = suits_panel(column, rows);
            values.clear();
            if is_dense {
                values.resize(rows, 0.0);
                add_columns(std::iter::once((*column, 1.0)), &mut values);
            } else {
                values.extend(column.values().iter().map(|value| value * column.scale));
            }
            if !all(&values, |value| value.abs() <= LARGEST_VALUE) {
                self.extreme.push(k);
            } else if is_dense {
                let values = values.iter().map(|&value| value as f32).collect();
                self.dense[column.class as usize].push((k, values));
            } else {
                self.sparse.push(k);
            }
        }
        self.size = columns.len();
        let cost: f64 = self.sparse.iter().map(|&k| columns[k].cost()).sum();
        if self.spent > LAYOUT_PRODUCTS * cost {
            self.lay_out(columns, [classes, rows]);
        }
    }

    /// Hears that this many products were taken.
    pub fn count(&mut self, columns: &[Column], products: usize) {
        let waiting = self.sparse[self.laid_out..].iter().map(|&k| columns[k].cost());
        self.spent += products as f64 * waiting.sum::<f64>();
    }

    fn lay_out(&mut self, columns: &[Column], [classes, rows]: [usize; 2]) {
        let entries = |k: usize| {
            let Column { class, scale, .. } = columns[k];
            let first = class as usize * rows;
            columns[k].entries().map(move |(row, value)| (first + row, (value * scale) as f32))
        };
        let (mut in_row, mut in_member) = (vec![0; classes * rows], vec![0; self.size]);
        self.shifts = vec![vec![0.0; self.size]; classes];
        for &k in &self.sparse {
            self.shifts[columns[k].class as usize][k] = columns[k].centre * columns[k].scale;
            in_member[k] = columns[k].rows().len() as u32;
            entries(k).for_each(|(row, _)| in_row[row] += 1);
        }
        self.by_row.reset(&in_row);
        self.by_member.reset(&in_member);
        for &k in &self.sparse {
            for (row, value) in entries(k) {
                self.by_row.push(row, k, value);
                self.by_member.push(k, row, value);
            }
        }
        (self.laid_out, self.spent) = (self.sparse.len(), 0.0);
    }

    /// The curvature of all the members, times `vector`.
    pub fn times(
        &self,
        columns: &[Column],
        curvature: &RowCurvature,
        vector: &[f64],
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        workers.begin_pass();
        let mut values = self.combination(columns, vector, curvature.rows(), workers)?;
        curvature.weigh(0..curvature.rows(), &mut values);
        self.products(columns, &values, curvature.rows(), workers)
    }

    /// The members that have no copy.
    fn others(&self) -> impl Iterator<Item = usize> {
        self.sparse[self.laid_out..].iter().chain(&self.extreme).copied()
    }

    /// For each class, the sum of its members, each times its coefficient.
    fn combination(
        &self,
        columns: &[Column],
        coefficients: &[f64],
        rows: usize,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let (rounded, unit) = round(coefficients);
        let mut sums = vec![0.0; self.dense.len() * rows];
        self.by_row.add_products(&rounded, &mut sums, workers)?;
        for (members, sums) in self.dense.iter().zip(sums.chunks_mut(rows)) {
            let task = |span: Range<usize>| {
                let mut part = vec![0.0; rows];
                members[span].chunks(GROUP).for_each(|group| combine(group, &rounded, &mut part));
                part
            };
            let merge = |part: Vec<f32>| apply(&part, sums, |sum, part| sum + part);
            by_groups(members.len(), [rows, rows / 8], task, merge, workers)?;
        }
        let shifts = self.shifts.iter().map(|own| dot(own, &coefficients[..own.len()]));
        let mut values = vec![0.0; sums.len()];
        for ((values, sums), shift) in
            values.chunks_mut(rows).zip(sums.chunks(rows)).zip(shifts.chain(std::iter::repeat(0.0)))
        {
            apply(sums, values, |_, sum| f64::from(sum) * unit - shift);
        }
        let (others, by): (Vec<_>, Vec<_>) =
            self.others().map(|k| (columns[k], coefficients[k])).unzip();
        add_by_class(&others, &by, rows, &mut values);
        Ok(values)
    }

    /// The product of each member with the `values` of its class.
    fn products(
        &self,
        columns: &[Column],
        values: &[f64],
        rows: usize,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let (rounded, unit) = round(values);
        let mut sums = vec![0.0; self.size];
        self.by_member.add_products(&rounded, &mut sums, workers)?;
        for (members, values) in self.dense.iter().zip(rounded.chunks(rows)) {
            let task = |span: Range<usize>| -> Vec<_> {
                members[span].chunks(GROUP).flat_map(|group| project(group, values)).collect()
            };
            let mut places = members.iter();
            let merge = |part: Vec<f32>| {
                part.into_iter().zip(&mut places).for_each(|(sum, member)| sums[member.0] = sum);
            };
            by_groups(members.len(), [rows, 0], task, merge, workers)?;
        }
        let mut products: Vec<f64> = sums.iter().map(|&sum| f64::from(sum) * unit).collect();
        let values = ByClass::new(values, rows);
        for (shifts, total) in self.shifts.iter().zip(&values.totals) {
            add_scaled(-total, shifts, &mut products[..shifts.len()]);
        }
        for k in self.others() {
            let (values, total) = values.of(&columns[k]);
            products[k] = columns[k].dot(values, total);
        }
        Ok(products)
    }
}

/// The values as multiples of the largest, padded to a power of two, and that unit.
fn round(values: &[f64]) -> (Vec<f32>, f64) {
    let (least, greatest) = range(values);
    let unit = greatest.max(-least).max(f64::MIN_POSITIVE);
    let (mut rounded, inverse) = (vec![0.0; values.len().next_power_of_two()], 1.0 / unit);
    apply(values, &mut rounded, |_, value| {
        let share = value * inverse;
        (if share.abs() < NEGLIGIBLE { 0.0 } else { share }) as f32
    });
    (rounded, unit)
}

/// Runs `task` on whole groups of `count` dense members, and merges the results in their order.
fn by_groups(
    count: usize,
    [rows, merged]: [usize; 2],
    task: impl Fn(Range<usize>) -> Vec<f32> + Sync,
    merge: impl FnMut(Vec<f32>) + Send,
    workers: &Workers,
) -> Result<()> {
    let span = |groups: &[Range<usize>]| groups[0].start..groups[groups.len() - 1].end;
    let cost = Cost { per_row: rows / 4, merged };
    workers.fold(&slabs(count, GROUP), cost, || (), |(), groups| Ok(task(span(groups))), merge)
}

/// A short group is filled up with its last member.
#[inline(always)]
fn filled(group: &[(usize, Vec<f32>)], rows: usize) -> [&[f32]; GROUP] {
    std::array::from_fn(|at| &group[at.min(group.len() - 1)].1[..rows])
}

#[pulp::with_simd(combine = crate::kernels::instructions())]
#[inline(always)]
fn combine_with<'a, S: Simd>(
    _simd: S,
    group: &'a [(usize, Vec<f32>)],
    coefficients: &'a [f32],
    out: &'a mut [f32],
) {
    let by: [f32; GROUP] =
        std::array::from_fn(|at| group.get(at).map_or(0.0, |member| coefficients[member.0]));
    let [a, b, c, d] = filled(group, out.len());
    for i in 0..out.len() {
        out[i] += (by[0] * a[i] + by[1] * b[i]) + (by[2] * c[i] + by[3] * d[i]);
    }
}

#[pulp::with_simd(project = crate::kernels::instructions())]
#[inline(always)]
fn project_with<'a, S: Simd>(
    simd: S,
    group: &'a [(usize, Vec<f32>)],
    values: &'a [f32],
) -> [f32; GROUP] {
    let (lanes, tail) = S::as_simd_f32s(values);
    let columns = filled(group, values.len());
    let [a, b, c, d] = columns.map(|column| &S::as_simd_f32s(column).0[..lanes.len()]);
    let mut sums = [simd.splat_f32s(0.0); GROUP];
    for (i, &value) in lanes.iter().enumerate() {
        for (sum, column) in sums.iter_mut().zip([a[i], b[i], c[i], d[i]]) {
            *sum = simd.mul_add_e_f32s(column, value, *sum);
        }
    }
    let mut totals = [0.0; GROUP];
    for at in 0..GROUP {
        let rest = columns[at][values.len() - tail.len()..].iter().zip(tail);
        totals[at] = simd.reduce_sum_f32s(sums[at]) + rest.map(|(a, b)| a * b).sum::<f32>();
    }
    totals
}
