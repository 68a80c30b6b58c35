//! The multinomial likelihood, with a predictor for every class.
//!
//! Each column is a member once for each class. Whatever has a value for each row then has a run
//! of rows for each class, one class after another.

use std::ops::Range;

use super::column::Column;
use super::cross::{cross_products, gram_cost};
use super::likelihood::RowCurvature;
use crate::kernels::vector::{apply, dot, exponentiate, logarithms};
use crate::{BLOCK_ROWS, Result, Workers};

/// For one `block` of the rows whose classes are `response`: turns predictors into scores, and
/// fills the weights and shares of `RowCurvature`. Returns the deviance and Pearson's statistic.
pub fn differentiate(
    block: Range<usize>,
    [response, weights]: [&[f64]; 2],
    [values, curvatures, shares]: [&mut [f64]; 3],
) -> [f64; 2] {
    let (rows, count) = (response.len(), block.len());
    let (response, weights) = (&response[block.clone()], &weights[block.clone()]);
    let classes = values.len() / rows;
    let span = |class: usize| class * rows + block.start..class * rows + block.end;
    let mut room = [[0.0; BLOCK_ROWS]; 6];
    let [top, own, rest, tied, inverse, roots] = room.each_mut().map(|room| &mut room[..count]);
    top.copy_from_slice(&values[span(0)]);
    for class in 1..classes {
        apply(&values[span(class)], top, |top, eta| if eta > top { eta } else { top });
    }
    for (i, &class) in response.iter().enumerate() {
        own[i] = top[i] - values[span(class as usize).start + i];
    }
    // The odds of all but the likeliest class are summed apart, so that 1 - p keeps its digits.
    for class in 0..classes {
        let odds = &mut values[span(class)];
        apply(top, odds, |eta, top| eta - top);
        exponentiate(odds);
        apply(odds, rest, |rest, odds| rest + if odds == 1.0 { 0.0 } else { odds });
        apply(odds, tied, |tied, odds| tied + f64::from(odds == 1.0));
    }
    apply(tied, rest, |rest, tied| rest + (tied - 1.0));
    apply(rest, inverse, |_, rest| 1.0 / (1.0 + rest));
    apply(weights, roots, |_, weight| weight.sqrt());
    for class in 0..classes {
        let (scores, others) = (&mut values[span(class)], &mut curvatures[span(class)]);
        let shares = &mut shares[span(class)];
        for i in 0..count {
            let odds = scores[i];
            let (share, other) = (odds * inverse[i], (rest[i] + (1.0 - odds)) * inverse[i]);
            scores[i] = weights[i] * if response[i] == class as f64 { other } else { -share };
            (others[i], shares[i]) = (weights[i] * share * other, roots[i] * share);
        }
    }
    apply(rest, top, |_, rest| 1.0 + rest);
    apply(top, rest, |rest, total| rest - (total - 1.0));
    apply(logarithms(top, tied), own, |own, log| own + log);
    apply(inverse, rest, |rounded_off, inverse| rounded_off * inverse);
    let deviance = 2.0 * (dot(weights, own) + dot(weights, rest));
    apply(rest, own, |own, rest| (own + rest).min(300.0));
    exponentiate(own);
    apply(weights, own, |inverse_share, weight| weight * (inverse_share - 1.0));
    [deviance, own.iter().sum::<f64>() / (classes - 1) as f64]
}

/// Rough cycles for `class_products` of all these members.
pub fn class_cost(members: &[Column], classes: usize, rows: usize) -> f64 {
    let features = members.iter().map(|member| member.feature as usize + 1).max().unwrap_or(0);
    let in_pair = (2 * members.len()).div_ceil(classes).min(features).min(members.len());
    let sample: Vec<Column> = (0..in_pair).map(|k| members[k * members.len() / in_pair]).collect();
    (classes * (classes + 1) / 2) as f64 * (gram_cost(&sample, rows) + rows as f64 + 2000.0)
}

/// As `cross_products`. Each pair of classes has row weights of its own, under which a column that
/// both use is read once.
pub fn class_products(
    members: &[Column],
    old: usize,
    curvature: &RowCurvature,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let size = members.len();
    let mut by_class = vec![Vec::new(); curvature.classes];
    (0..size).for_each(|k| by_class[members[k].class as usize].push(k));
    let features = members.iter().map(|member| member.feature as usize + 1).max().unwrap_or(0);
    let (mut places, mut all) = (vec![0; features], vec![0.0; (size - old) * size]);
    for (second, seconds) in by_class.iter().enumerate() {
        for (first, firsts) in by_class[..=second].iter().enumerate() {
            if !matches!((firsts.last(), seconds.last()), (Some(&a), Some(&b)) if a.max(b) >= old) {
                continue;
            }
            let mut distinct = [&firsts[..], seconds].concat();
            distinct.sort_by_key(|&k| (members[k].feature, k < old));
            distinct.dedup_by_key(|k| members[*k].feature);
            distinct.sort_by_key(|&k| k >= old);
            let known = distinct.partition_point(|&k| k < old);
            let columns: Vec<Column> = distinct.iter().map(|&k| members[k]).collect();
            for (place, column) in columns.iter().enumerate() {
                places[column.feature as usize] = place;
            }
            let (weights, sign) = curvature.between(first, second);
            let products = cross_products(&columns, known, &weights, workers)?;
            for (&a, &b) in firsts.iter().flat_map(|a| seconds.iter().map(move |b| (a, b))) {
                if a.max(b) >= old {
                    let [i, j] = [a, b].map(|k| places[members[k].feature as usize]);
                    all[(a.max(b) - old) * size + a.min(b)] =
                        sign * products[(i.max(j) - known) * columns.len() + i.min(j)];
                }
            }
        }
    }
    Ok(all)
}
