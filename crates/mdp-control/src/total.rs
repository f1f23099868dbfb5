//! Total reward. Loops that pay nothing are collapsed, the states of infinite value are found on the graph, and the rest
//! is a shortest-path problem.

use mdp_analytic::{NO_PAIR, SolveError, graph};
use mdp_core::{Discount, Mdp, Policy};

use crate::{
    ControlOptions, Solution, Tolerance, average, discounted,
    end_components::EndComponents,
    fixed::submodel,
    greedy::Greedy,
    paths::{Predecessors, UNREACHED},
    quotient::Quotient,
    reward_scale::find_policy_magnitude,
    shortest_path::ShortestPath,
    step_costs,
};

/// The states from which a search by inexact steps comes before certified evaluations.
const LARGE: usize = 4_000;
const ROUGH_IMPROVEMENTS: usize = 16;

pub(crate) fn solve(mdp: &Mdp, options: &ControlOptions) -> Result<Solution, SolveError> {
    let is_free = |pair: usize| mdp.rewards()[pair] == 0.0;
    let predecessors = Predecessors::new(mdp, is_free);
    let free_loops = EndComponents::new(&predecessors, is_free);
    let mut solution = if free_loops.is_internal.contains(&true) {
        let quotient = Quotient::new(mdp, &free_loops, |_| 0.0)?;
        let mut start = vec![0.0; quotient.mdp.state_count()];
        options
            .start
            .into_iter()
            .flatten()
            .zip(&quotient.nodes)
            .for_each(|(&value, &node)| start[node as usize] = value);
        let old = |node: usize| quotient.nodes.iter().position(|&other| other as usize == node).unwrap_or(0);
        let options = ControlOptions { start: options.start.and(Some(&start)), ..options.clone() };
        let (mut solution, pairs) =
            solve_without_free_loops(&quotient.mdp, &options).map_err(|error| error.map_state(old))?;
        solution.policy = Policy::of_pairs(mdp, &quotient.lift(&pairs, &predecessors, &free_loops));
        solution.values.values = quotient.nodes.iter().map(|&node| solution.values.values[node as usize]).collect();
        solution
    } else {
        solve_without_free_loops(mdp, options)?.0
    };
    if solution.values.values.iter().all(|value| value.is_infinite()) {
        solution.values.error_bound = 0.0;
    }
    options.tolerance.accept_floor(
        solution.values.error_bound,
        solution.values.largest().max(find_policy_magnitude(mdp, &solution.policy)),
    )?;
    Ok(solution)
}

fn solve_without_free_loops(mdp: &Mdp, options: &ControlOptions) -> Result<(Solution, Vec<u32>), SolveError> {
    let predecessors = Predecessors::new(mdp, |_| true);
    let is_worth_searching = mdp.state_count() >= LARGE && options.start.is_none();
    let mut rough = if is_worth_searching { step_costs::search(&predecessors, options)? } else { None };
    if let Some(proven) = rough.take_if(|search| search.is_done()) {
        return Ok(proven.finish(mdp));
    }
    let ends = EndComponents::new(&predecessors, |_| true);
    // Any action will do where all is lost.
    let mut pairs: Vec<u32> =
        (0..mdp.state_count()).map(|state| mdp.pairs(state).next().map_or(NO_PAIR, |pair| pair as u32)).collect();
    let gains = gaining_groups(&predecessors, &ends, &mut pairs, options)?;
    let (is_lost, mut is_safe) = lost_groups(&predecessors, &ends, &gains);

    let gaining = || (0..mdp.state_count()).filter(|&state| gains[ends.groups.of(state)]);
    let to_gains = predecessors.steer(gaining(), |pair| is_safe[pair], &mut pairs);
    let by_any_means = predecessors.distances(gaining(), |_| true);
    if let Some(state) =
        (0..mdp.state_count()).find(|&state| to_gains[state] == UNREACHED && by_any_means[state] != UNREACHED)
    {
        return Err(SolveError::BothInfinities { state });
    }
    let infinity = |state: usize| match (to_gains[state] != UNREACHED, is_lost[ends.groups.of(state)]) {
        (true, _) => Some(f64::INFINITY),
        (false, lost) => lost.then_some(f64::NEG_INFINITY),
    };
    (0..mdp.state_count())
        .filter(|&state| infinity(state).is_some())
        .for_each(|state| is_safe[mdp.pairs(state)].fill(false));

    let stopping = predecessors.stopping_policy(|pair| is_safe[pair]);
    if is_worth_searching && rough.is_none() {
        rough = rough_solution(mdp, &stopping, options)?;
    }
    let guess =
        ControlOptions { start: options.start.or(rough.as_ref().map(|rough| &rough.values[..])), ..options.clone() };
    let start = warm_start(mdp, &is_safe, stopping, &guess);
    let rough_improvements = rough.map_or(0, |rough| rough.improvements);
    let (mut solution, finite_pairs) = ShortestPath::new(mdp, Discount::ONE, Some(&is_safe), options).solve(start)?;
    solution.improvements += rough_improvements;
    for (state, pair) in pairs.iter_mut().enumerate() {
        match infinity(state) {
            Some(limit) => solution.values.values[state] = limit,
            None => *pair = finite_pairs[state],
        }
    }
    solution.policy = Policy::of_pairs(mdp, &pairs);
    Ok((solution, pairs))
}

/// Where value spreads slowly, a discounted search spreads it for far less than certified evaluations would.
fn rough_solution<'a>(
    mdp: &'a Mdp,
    stopping: &[u32],
    options: &ControlOptions,
) -> Result<Option<discounted::Search<'a>>, SolveError> {
    // Where most moves are free, the best policy may dawdle for longer than any discount allows.
    let is_mostly_free = 2 * mdp.rewards().iter().filter(|&&reward| reward == 0.0).count() > mdp.pair_count();
    if is_mostly_free || !graph::is_deep(mdp.state_count(), |state| mdp.successors(state)) {
        return Ok(None);
    }
    let goal = (discounted::Criterion::Discounted(Discount::new(1.0 - 1e-6)?), Tolerance::Relative(1e-6));
    discounted::search_from_policy(mdp, stopping, goal, options, ROUGH_IMPROVEMENTS)
}

/// The policy that is greedy for the warm start, wherever it is safe and sure to stop; `stopping` elsewhere.
fn warm_start(mdp: &Mdp, is_safe: &[bool], stopping: Vec<u32>, options: &ControlOptions) -> Vec<u32> {
    if options.start.is_none() {
        return stopping;
    }
    let mut greedy = Greedy::new(mdp, Discount::ONE);
    greedy.backup(&options.start_values(mdp), &mut vec![0.0; mdp.state_count()]);
    let mut is_taken = vec![false; mdp.pair_count()];
    greedy
        .pairs
        .iter()
        .filter(|&&pair| pair != NO_PAIR)
        .for_each(|&pair| is_taken[pair as usize] = is_safe[pair as usize]);
    let greedy = Predecessors::new(mdp, |pair| is_taken[pair]).stopping_policy(|pair| is_taken[pair]);
    greedy
        .into_iter()
        .zip(stopping)
        .map(|(greedy, stopping)| if greedy == NO_PAIR { stopping } else { greedy })
        .collect()
}

/// Which groups are end components that can gain without end. Their states get pairs that do.
fn gaining_groups(
    predecessors: &Predecessors,
    ends: &EndComponents,
    pairs: &mut [u32],
    options: &ControlOptions,
) -> Result<Vec<bool>, SolveError> {
    let mdp = predecessors.mdp;
    let (mut gains, mut is_mixed, mut paying) =
        (vec![false; ends.groups.count()], vec![false; ends.groups.count()], Vec::new());
    for group in 0..ends.groups.count() {
        let Some((state, pair)) = ends.pairs(mdp, group).find(|&(_, pair)| mdp.rewards()[pair] > 0.0) else { continue };
        is_mixed[group] = ends.pairs(mdp, group).any(|(_, pair)| mdp.rewards()[pair] < 0.0);
        if !is_mixed[group] {
            (gains[group], pairs[state]) = (true, pair as u32);
            paying.push(state);
        }
    }
    predecessors.steer(paying, |pair| ends.is_internal[pair], pairs);
    if is_mixed.contains(&true) {
        let inside = submodel(mdp, |state, pair| ends.is_internal[pair] && is_mixed[ends.groups.of(state)])?;
        let best = average::optimize(
            &inside,
            &ControlOptions { tolerance: Tolerance::Relative(0.0), start: None, ..options.clone() },
        )?;
        for state in (0..mdp.state_count()).filter(|&state| !inside.is_terminal(state)) {
            let gain = best.gain.values[state];
            if gain.abs() <= best.gain.error_bound {
                return Err(SolveError::NoLimit { state });
            }
            gains[ends.groups.of(state)] = gain > 0.0;
            pairs[state] = best
                .policy
                .action(state)
                .and_then(|action| mdp.pair(state, action))
                .map_or(NO_PAIR, |pair| pair as u32);
        }
    }
    Ok(gains)
}

/// The groups from which every policy risks a loop that loses, and the pairs that run no such risk.
fn lost_groups(predecessors: &Predecessors, ends: &EndComponents, gains: &[bool]) -> (Vec<bool>, Vec<bool>) {
    let (mdp, groups) = (predecessors.mdp, &ends.groups);
    // A terminal state and a loop that gains are ways out in themselves.
    let mut ways_out: Vec<usize> = gains.iter().map(|&gains| usize::from(gains)).collect();
    for state in 0..mdp.state_count() {
        ways_out[groups.of(state)] +=
            usize::from(mdp.is_terminal(state)) + mdp.pairs(state).filter(|&pair| !ends.is_internal[pair]).count();
    }
    let mut is_safe = vec![true; mdp.pair_count()];
    let mut lost: Vec<usize> = (0..groups.count()).filter(|&group| ways_out[group] == 0).collect();
    while let Some(group) = lost.pop() {
        for (state, pair) in groups.members(group).flat_map(|member| predecessors.of(member)) {
            if std::mem::take(&mut is_safe[pair]) && !ends.is_internal[pair] {
                ways_out[groups.of(state)] -= 1;
                lost.extend((ways_out[groups.of(state)] == 0).then_some(groups.of(state)));
            }
        }
    }
    (ways_out.into_iter().map(|count| count == 0).collect(), is_safe)
}
