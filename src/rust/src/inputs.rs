//! From the lists that describe rows and a design to the core's types.

use extendr_api::prelude::*;
use implicitsgd_core::data::{Codes, Column, Compressed, Rows, Surveyed};
use implicitsgd_core::design::{Coding, Design, Factor, Part, Variable};

use crate::borrow::{Fields, integers, reals};

/// `rows` lists row numbers, or is `NULL` for all `count` of them.
pub fn rows<'call>(table: &Fields) -> Rows<'call> {
    match table.get("rows") {
        all if all.is_null() => Rows::Span(0..table.number("count").unwrap_or_default() as usize),
        numbers => Rows::Numbered(integers(&numbers)),
    }
}

/// The columns of a vector or a matrix.
fn columns<'call>(values: &Robj) -> Vec<Column<'call>> {
    let height = values.nrows().max(1);
    if !values.is_real() {
        integers(values).chunks(height).map(Column::Integer).collect()
    } else if values.inherits("integer64") {
        bytemuck::cast_slice(reals(values)).chunks(height).map(Column::Long).collect()
    } else {
        reals(values).chunks(height).map(Column::Real).collect()
    }
}

pub fn column<'call>(values: &Robj) -> Option<Column<'call>> {
    columns(values).first().copied()
}

/// The slots of a dgCMatrix. One of the wrong type reads as empty.
pub fn compressed<'call>(matrix: &Robj) -> Compressed<'call> {
    let slot = |name| matrix.get_attrib(Symbol::from_string(name)).unwrap_or_default();
    Compressed {
        height: integers(&slot("Dim")).first().map_or(0, |&rows| rows.max(0) as usize),
        starts: integers(&slot("p")),
        rows: integers(&slot("i")),
        values: reals(&slot("x")),
    }
}

fn codes<'call>(values: &Robj) -> Codes<'call> {
    let (first, count) =
        if values.is_logical() { (0, 2) } else { (1, values.levels().map_or(0, |l| l.len())) };
    Codes { values: integers(values), first, count }
}

pub fn surveyed<'call>(values: &Robj) -> Surveyed<'call> {
    if values.is_factor() {
        Surveyed::Categorical(codes(values))
    } else {
        Surveyed::Numeric(columns(values))
    }
}

/// `level_of_code` is `NULL` for a numeric variable, and has 0 for a code that no row holds.
fn variable<'call>(values: &Robj, level_of_code: &Robj, levels: i32) -> Variable<'call> {
    if values.rtype() == Rtype::S4 {
        return Variable::Sparse(compressed(values));
    }
    if level_of_code.is_null() {
        return Variable::Numeric(columns(values));
    }
    let level_of_code =
        integers(level_of_code).iter().map(|&level| level.max(1) as u32 - 1).collect();
    Variable::Categorical(Factor::new(codes(values), level_of_code, levels as usize))
}

/// Part `k` is variable `part_variable[k]` in term `part_term[k]`. It is coded by indicators where
/// `part_full[k]`, and else by the variable's contrasts, of which `NULL` means treatment.
pub fn design<'call>(design: &List) -> Design<'call> {
    let fields = Fields::new(design);
    let numbers = |name| integers(&fields.get(name));
    let (maps, contrasts) = (fields.elements("level_of_code"), fields.elements("contrasts"));
    let variables: Vec<_> = (fields.elements("variables").iter().zip(&maps).zip(numbers("levels")))
        .map(|((values, map), &levels)| variable(values, map, levels))
        .collect();
    let parts: Vec<_> =
        (numbers("part_term").iter().zip(numbers("part_variable")).zip(numbers("part_full")))
            .map(|((&term, &variable), &full)| {
                let variable = variable as usize - 1;
                let coding = match &contrasts[variable] {
                    _ if full != 0 => Coding::Indicators,
                    matrix if matrix.is_null() => Coding::Treatment,
                    matrix => Coding::Contrasts(reals(matrix)),
                };
                (term, Part { variable, coding })
            })
            .collect();
    let terms: Vec<Vec<Part>> = parts
        .chunk_by(|a, b| a.0 == b.0)
        .map(|term| term.iter().map(|part| part.1).collect())
        .collect();
    Design::new(&variables, &terms, fields.flag("intercept"), rows(&fields))
}
