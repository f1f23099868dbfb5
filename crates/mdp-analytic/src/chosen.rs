//! The rows of a deterministic policy, copied side by side. Products read them three times faster than in the model.

use mdp_core::{Mdp, Row, SparseRows, cpu::prefetch};

use crate::{NO_PAIR, kernel, row_blocks::RowBlocks};

/// How many rows ahead a copy asks for.
const AHEAD: usize = 8;
/// The most entries that are copied whatever a row's length.
const CHUNK: usize = 12;
/// Where more than one row in this many changes, all are copied.
const MOST_REPLACED: usize = 6;

#[inline(always)]
fn row(mdp: &Mdp, pair: u32) -> Row<'_> {
    if pair == NO_PAIR { Row { columns: &[], values: &[] } } else { mdp.moves().row(pair as usize) }
}

pub(crate) fn stop(mdp: &Mdp, pair: u32) -> f64 {
    if pair == NO_PAIR { 1.0 } else { mdp.terminated_mass(pair as usize) }
}

/// The rows of `pairs`.
pub(crate) fn gather(mdp: &Mdp, pairs: &[u32]) -> RowBlocks {
    let step = kernel::block_length(pairs.len(), pairs.len() * (1 + mdp.branch_count() / mdp.pair_count().max(1)));
    let mut rows = empty_rows(pairs.len(), step);
    kernel::fold_each(
        rows.blocks.iter_mut(),
        #[inline(always)]
        |block, rows| {
            let pairs = &pairs[block * step..][..rows.row_count()];
            *rows = copy_block(mdp, std::mem::take(rows), pairs);
        },
        |(), ()| (),
    );
    rows
}

/// The rows of a policy that takes no pair, in blocks of `step` states.
pub(crate) fn empty_rows(count: usize, step: usize) -> RowBlocks {
    let block = |first: usize| SparseRows::from_parts(vec![0; step.min(count - first) + 1], Vec::new(), Vec::new());
    RowBlocks::new(step, (0..count.max(1)).step_by(step).map(block).collect())
}

/// Turns the `rows` of the `earlier` pairs into those of `pairs`, and returns whether any differs.
#[inline(always)]
pub(crate) fn replace(mdp: &Mdp, rows: &mut SparseRows, earlier: &[u32], pairs: &[u32]) -> bool {
    let changed = pairs.iter().zip(earlier).filter(|(pair, before)| pair != before).count();
    if MOST_REPLACED * changed > pairs.len() {
        *rows = copy_block(mdp, std::mem::take(rows), pairs);
    } else if changed > 0 {
        *rows = replace_few(mdp, std::mem::take(rows), earlier, pairs);
    }
    changed > 0
}

/// Writes all the rows afresh, in the memory of the old ones.
#[inline(always)]
fn copy_block(mdp: &Mdp, rows: SparseRows, pairs: &[u32]) -> SparseRows {
    let (mut starts, mut columns, mut values) = rows.into_parts();
    let (all_starts, all_columns, all_values) = mdp.moves().parts();
    let (mut sources, mut end) = (vec![0; pairs.len() + AHEAD], 0);
    for ((&pair, source), slot) in pairs.iter().zip(&mut sources).zip(&mut starts[1..]) {
        if let Some(&[first, last]) = all_starts.get(pair as usize..).and_then(<[_]>::first_chunk) {
            (*source, end) = (first, end + (last - first));
        }
        *slot = end;
    }
    columns.resize(end + CHUNK, 0);
    values.resize(end + CHUNK, 0.0);
    let (own_columns, own_values, all_values) =
        (&mut columns[..end + CHUNK], &mut values[..end + CHUNK], &all_values[..all_columns.len()]);
    for ((&source, &later), bounds) in sources.iter().zip(&sources[AHEAD..]).zip(starts.windows(2)) {
        prefetch(all_columns, later);
        prefetch(all_values, later);
        prefetch(all_values, later + 8);
        let (target, length) = ((&mut own_columns[bounds[0]..], &mut own_values[bounds[0]..]), bounds[1] - bounds[0]);
        copy_row(target, (&all_columns[source..], &all_values[source..]), length);
    }
    columns.truncate(end);
    values.truncate(end);
    SparseRows::from_parts(starts, columns, values)
}

/// Copies the first `length` entries, and perhaps a few more: a copy of a fixed length needs no call.
#[inline(always)]
fn copy_row(mut target: (&mut [u32], &mut [f64]), source: (&[u32], &[f64]), length: usize) {
    #[inline(always)]
    fn fixed<const LENGTH: usize>(target: &mut (&mut [u32], &mut [f64]), source: (&[u32], &[f64])) -> Option<()> {
        *target.0.first_chunk_mut::<LENGTH>()? = *source.0.first_chunk()?;
        *target.1.first_chunk_mut::<LENGTH>()? = *source.1.first_chunk()?;
        Some(())
    }
    let copied = match length {
        0..=4 => fixed::<4>(&mut target, source),
        5..=CHUNK => fixed::<CHUNK>(&mut target, source),
        _ => None,
    };
    if copied.is_none() {
        target.0[..length].copy_from_slice(&source.0[..length]);
        target.1[..length].copy_from_slice(&source.1[..length]);
    }
}

#[inline(always)]
fn replace_few(mdp: &Mdp, rows: SparseRows, earlier: &[u32], pairs: &[u32]) -> SparseRows {
    let (mut changed, mut count) = (vec![0; pairs.len()], 0);
    for (index, (pair, before)) in pairs.iter().zip(earlier).enumerate() {
        changed[count] = index;
        count += usize::from(pair != before);
    }
    let fresh: Vec<(usize, Row)> = changed[..count].iter().map(|&index| (index, row(mdp, pairs[index]))).collect();
    let (starts, mut columns, mut values) = make_room(rows, &fresh);
    for (position, &(index, row)) in fresh.iter().enumerate() {
        if let Some((_, later)) = fresh.get(position + AHEAD) {
            prefetch(later.columns, 0);
            [0, 8].into_iter().for_each(|entry| prefetch(later.values, entry));
        }
        columns[starts[index]..starts[index + 1]].copy_from_slice(row.columns);
        values[starts[index]..starts[index + 1]].copy_from_slice(row.values);
    }
    SparseRows::from_parts(starts, columns, values)
}

/// The parts of `rows`, with the place of each `fresh` row as long as that needs.
#[inline(always)]
fn make_room(rows: SparseRows, fresh: &[(usize, Row)]) -> (Vec<usize>, Vec<u32>, Vec<f64>) {
    let growth = |&(index, row): &(usize, Row)| row.columns.len() as isize - rows.range(index).len() as isize;
    if fresh.iter().all(|row| growth(row) == 0) {
        return rows.into_parts();
    }
    let entries = rows.entry_count().wrapping_add_signed(fresh.iter().map(growth).sum());
    let (old_starts, old_columns, old_values) = rows.parts();
    let (mut starts, mut columns, mut values) = (old_starts.to_vec(), vec![0; entries], vec![0.0; entries]);
    // The rows between two that change in length move together.
    let (mut first, mut shift) = (0, 0);
    let resized = fresh.iter().map(|row| (row.0, growth(row))).filter(|row| row.1 != 0);
    for (end, growth) in resized.chain([(rows.row_count(), 0)]) {
        starts[first..=end].iter_mut().for_each(|start| *start = start.wrapping_add_signed(shift));
        if first < end {
            columns[starts[first]..starts[end]].copy_from_slice(&old_columns[old_starts[first]..old_starts[end]]);
            values[starts[first]..starts[end]].copy_from_slice(&old_values[old_starts[first]..old_starts[end]]);
        }
        (first, shift) = (end + 1, shift + growth);
    }
    (starts, columns, values)
}
