//! Guesses about a graph from a few hundred of its states. They choose a method, and never decide an answer.

use mdp_core::cpu::prefetch;

use super::depth_first::DepthFirst;

/// The states from which a look for layers costs little beside a solve.
const LEAST_LAYERED: usize = 4_000;
/// The levels that a neighbourhood must have to count as deep.
const DEEP: usize = 12;
const MOST_SEEN: usize = 1500;
const MOST_ON_ISLAND: usize = 32;

/// Up to `wanted` states, spread evenly but in step with no grid's rows.
pub(crate) fn spread(count: usize, wanted: usize) -> impl Iterator<Item = usize> {
    let golden = (5.0_f64.sqrt() - 1.0) / 2.0;
    (1..=wanted.min(count)).map(move |index| ((index as f64 * golden).fract() * count as f64) as usize)
}

pub(crate) fn mean_degree<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> f64 {
    spread(count, 64).map(|state| successors(state).len()).sum::<usize>() as f64 / count.clamp(1, 64) as f64
}

/// Whether, on a sample of states, most moves to other states go to nearby numbers.
pub fn is_banded<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> bool {
    let (mut near, mut all) = (0, 0);
    for state in spread(count, 64) {
        let others = successors(state).iter().map(|&next| state.abs_diff(next as usize)).filter(|&gap| gap > 0);
        for gap in others.take(64) {
            near += usize::from(gap <= count / 16 + 1);
            all += 1;
        }
    }
    5 * near >= 2 * all
}

/// Whether neighbourhoods grow slowly, as on grids, queues and small islands, and not by a factor each step, as on
/// random graphs. Such a graph wants sweeps and factorisations in a good order.
pub fn is_deep<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> bool {
    Shape::of(count, successors) != Shape::Mixing
}

/// What the neighbourhoods of a graph look like.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// They grow by a factor each step, and cycles abound. All other shapes are deep.
    Mixing,
    /// They end after a few dozen states.
    Islands,
    /// They run both ways along a line, as in a queue.
    Line,
    /// They grow slowly in any other way, as on a grid, on a ring or through layers.
    Deep,
}

impl Shape {
    pub(crate) fn of<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> Self {
        let mut all = neighbourhoods(count, &successors, MOST_SEEN);
        let mut found: Vec<_> = all.by_ref().take(2).collect();
        if found.iter().any(|own| own.grows_slowly) {
            found.extend(all);
        }
        let slow = found.iter().filter(|own| own.grows_slowly).count();
        let are_all = |is: fn(&Neighbourhood) -> bool| slow == found.len() && found.iter().all(is);
        if slow < 2 {
            let may_flow = count >= LEAST_LAYERED && found.iter().all(|own| !own.leads_back);
            if may_flow && is_layered(count, &successors) { Self::Deep } else { Self::Mixing }
        } else if are_all(|own| own.is_island) {
            Self::Islands
        } else if are_all(|own| own.leads_back && own.widest <= 2) {
            Self::Line
        } else {
            Self::Deep
        }
    }
}

/// Whether no short path leads back to where it began.
pub(crate) fn is_one_way<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> bool {
    neighbourhoods(count, successors, MOST_SEEN).all(|found| !found.leads_back)
}

/// Whether the shape is [`Shape::Islands`], which takes less to tell than the shape does.
#[cfg(feature = "sparse")]
pub(crate) fn has_islands<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> bool {
    let mut found = neighbourhoods(count, successors, MOST_ON_ISLAND);
    found.try_fold(0, |islands, own| own.is_island.then_some(islands + 1)).is_some_and(|islands| islands >= 2)
}

/// Whether a short depth-first search goes deep, gets back from most states, and meets few cycles but through restarts.
/// The graph is then made of layers, however wide. On a random graph the search only goes on.
fn is_layered<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> bool {
    const MOST_VISITED: usize = 1_000;
    const MOST_RESTARTS: usize = 40;
    let mut search = DepthFirst::new(count, successors);
    for root in spread(count, 32) {
        if !search.from(root, |search| {
            search.restarts <= MOST_RESTARTS && search.depth() <= MOST_VISITED && search.order.len() < MOST_VISITED
        }) {
            break;
        }
    }
    search.order.len() >= MOST_VISITED && search.deepest >= DEEP
}

/// Whether, on a sample of states, all moves go to the next number or the one before.
#[cfg(feature = "sparse")]
pub(crate) fn is_tridiagonal<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> bool {
    spread(count, 64).all(|state| successors(state).iter().all(|&next| state.abs_diff(next as usize) <= 1))
}

struct Neighbourhood {
    /// The most states on one level.
    widest: usize,
    is_island: bool,
    grows_slowly: bool,
    leads_back: bool,
}

/// Those of up to three states that lead somewhere.
fn neighbourhoods<'a>(
    count: usize,
    successors: impl Fn(usize) -> &'a [u32],
    most_seen: usize,
) -> impl Iterator<Item = Neighbourhood> {
    let around = move |root: usize| {
        let leads_on = successors(root).iter().any(|&next| next as usize != root);
        leads_on.then(|| Neighbourhood::new(root, count, &successors, most_seen))
    };
    spread(count, 32).filter_map(around).take(3)
}

impl Neighbourhood {
    fn new<'a>(root: usize, count: usize, successors: impl Fn(usize) -> &'a [u32], most_seen: usize) -> Self {
        let mut marks = vec![0_u64; count.div_ceil(64)];
        let mut is_new = |state: usize| {
            let (word, bit) = (&mut marks[state / 64], 1 << (state % 64));
            std::mem::replace(word, *word | bit) & bit == 0
        };
        is_new(root);
        let (mut seen, mut sizes, mut rows, mut leads_back) = (vec![root], vec![1], Vec::new(), false);
        while let Some(&size) = sizes.last().filter(|&&size| size > 0 && sizes.len() <= DEEP) {
            let end = seen.len();
            // Finding all rows of a level first lets their cache misses overlap.
            rows.clear();
            rows.extend(seen[end - size..].iter().map(|&state| successors(state)).inspect(|row| prefetch(row, 0)));
            for &row in &rows {
                // A sample of a long row tells as much as all of it.
                let sample = row.iter().step_by(1 + row.len() / 64).map(|&next| next as usize);
                leads_back |= end > 1 && row.contains(&(root as u32));
                seen.extend(sample.filter(|&next| is_new(next)));
                if seen.len() > (count / 2).min(most_seen) || (sizes.len() >= 2 && seen.len() - end > 3 * size + 40) {
                    return Self {
                        widest: usize::MAX,
                        is_island: false,
                        grows_slowly: sizes.len() >= 6
                            && size < 3 * sizes[sizes.len() - 3]
                            && has_few_dimensions(&sizes),
                        leads_back,
                    };
                }
            }
            sizes.push(seen.len() - end);
        }
        Self {
            widest: sizes.iter().copied().max().unwrap_or(0),
            is_island: sizes.last() == Some(&0) && seen.len() <= MOST_ON_ISLAND,
            grows_slowly: has_few_dimensions(&sizes),
            leads_back,
        }
    }
}

/// Whether the last of the levels, of these `sizes`, grow no faster than on a grid of five dimensions. Where states have
/// two or three successors, even growth by a factor each step looks slow at first.
fn has_few_dimensions(sizes: &[usize]) -> bool {
    let &[.., earlier, _, last] = sizes else { return true };
    let depth = (sizes.len() - 1) as f64;
    last <= 64 || (last as f64) < earlier as f64 * (depth / (depth - 2.0)).powi(4)
}
