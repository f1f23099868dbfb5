use mdp_analytic::Chain;
use mdp_core::{Discount, Policy};
use mdp_io::{Column, Dataset, Table};

use crate::{
    Criterion, Error, PolicyChoice, Report, Settings, dead_ends,
    describe::terminal_states,
    error::Labelled,
    inference::{DEFAULT_CONFIDENCE, Request},
    preconditions::check_rewards,
    report::{name_states, percent},
};

/// The most rows that the front ends keep for the Markov test of [`inspect`] alone. A longer log streams.
pub const MAX_INSPECTED_ROWS: usize = 10_000_000;
/// Without a discount, the Markov test looks about ten steps ahead.
const MARKOV_TEST_DISCOUNT: f64 = 0.9;
const MARKOV_CONSEQUENCE: &str = "values in the estimated model may be biased";
const MAX_RANKED_PAIRS: usize = 10;

/// What to know first about a log or a model: its size, how thin the data is, and where its graph has gaps. If the
/// dataset has kept its rows, the Markov property is tested.
///
/// # Errors
/// If the initial distribution cannot be read.
pub fn inspect(dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
    let mut report = Report { table: measure_dataset(dataset, settings)?, ..Report::default() };
    if dataset.log.is_some() && !settings.assume_markov {
        let criterion = Criterion::discounted(MARKOV_TEST_DISCOUNT)?;
        let request = Request { purpose: "inspect", mdp: &dataset.mdp, criterion, confidence: DEFAULT_CONFIDENCE };
        report.set_markov_test(
            request.analyze(dataset, settings, |analysis| Ok(analysis.test_markov(None)?))?,
            MARKOV_CONSEQUENCE,
        );
    } else if !settings.assume_markov && dataset.pair_counts().is_some() {
        report.notes.push(format!(
            "the Markov property was not tested, as that needs the rows of a log; with over {MAX_INSPECTED_ROWS} they are kept only with --discount"
        ));
    }
    Ok(report)
}

/// As [`inspect`], with a row for each of the pairs that add most to the variance of a policy's return. Its count is the
/// pair's samples. More data there narrows the interval fastest.
///
/// # Errors
/// If the dataset has no rows, rewards or initial distribution, the policy does not fit, or a value is not finite.
pub fn inspect_variance(
    dataset: &Dataset,
    settings: &Settings,
    (discount, policy): (Discount, &PolicyChoice),
) -> Result<Report, Error> {
    let criterion = Criterion::Discounted(discount);
    check_rewards(dataset, criterion)?;
    let policy = policy.resolve_unless_logged(dataset, settings)?;
    let mdp = dead_ends::valued(&dataset.mdp, &dataset.dead_ends, settings.dead_ends, criterion)?;
    let request = Request { purpose: "--discount", mdp: &mdp, criterion, confidence: DEFAULT_CONFIDENCE };
    let (fractions, test) = request.analyze(dataset, settings, |analysis| {
        settings.required_initial(dataset)?;
        Ok((analysis.decompose_variance(policy.as_slice()).labelled(dataset)?, analysis.test_markov(policy.as_ref())?))
    })?;
    let mut pairs: Vec<(usize, usize)> = mdp.all_pairs().filter(|&(_, pair)| fractions[pair] > 0.0).collect();
    pairs.sort_by(|left, right| fractions[right.1].total_cmp(&fractions[left.1]));
    let counts = dataset.pair_counts().unwrap_or_default();
    let mut rows = Rows::default();
    for (rank, &(state, pair)) in (1..=MAX_RANKED_PAIRS).zip(&pairs) {
        let action = mdp.actions()[pair] as usize;
        let count = dataset.mdp.pair(state, action).and_then(|pair| counts.get(pair).copied()).unwrap_or(0);
        let detail =
            format!("{} of the return's variance: {}", percent(fractions[pair]), dataset.describe_pair(state, action));
        rows.extend([(format!("variance rank {rank}"), count as i64, detail)]);
    }
    let mut report =
        Report { table: Table::stack(&[measure_dataset(dataset, settings)?, create_table(rows)]), ..Report::default() };
    if settings.dead_ends.is_none() && !dataset.dead_ends.is_empty() {
        report.notes.push("the ranking counts dead ends as 0; --dead-ends gives another value".to_owned());
    }
    report.set_markov_test(test, MARKOV_CONSEQUENCE);
    Ok(report)
}

/// The measures, their counts and their details.
type Rows = (Vec<String>, Vec<i64>, Vec<String>);

fn create_table((measures, counts, details): Rows) -> Table {
    Table::default()
        .with("measure", Column::of_texts(measures))
        .with("count", Column::Integers(counts))
        .with("detail", Column::of_texts(details))
}

fn measure_dataset(dataset: &Dataset, settings: &Settings) -> Result<Table, Error> {
    let mdp = &dataset.mdp;
    let mut rows = Rows::default();
    let mut add =
        |measure: &str, count: usize, detail: String| rows.extend([(measure.to_owned(), count as i64, detail)]);
    add("states", mdp.state_count(), String::new());
    add("actions", mdp.action_count(), String::new());
    let acting = (0..mdp.state_count()).filter(|&state| !mdp.is_terminal(state)).count();
    add(
        "valid pairs",
        mdp.pair_count(),
        format!("{} of those possible", percent(mdp.pair_count() as f64 / (acting * mdp.action_count()).max(1) as f64)),
    );
    add("transitions", mdp.branch_count(), String::new());
    if let Some(episodes) = dataset.initial.as_ref().and_then(|initial| initial.episodes) {
        add("episodes", episodes as usize, String::new());
    }
    if let Some(samples) = dataset.pair_counts() {
        add("samples", samples.iter().sum(), String::new());
        for (measure, limit) in
            [("pairs with 1 sample", 2), ("pairs with under 5 samples", 5), ("pairs with under 20 samples", 20)]
        {
            let thin = samples.iter().filter(|&&count| count < limit).count();
            add(measure, thin, format!("{} of the valid pairs", percent(thin as f64 / samples.len() as f64)));
        }
    }
    let terminal: Vec<usize> = terminal_states(dataset).collect();
    add("terminal states", terminal.len(), name_states(dataset, terminal));
    let mut detail = name_states(dataset, dataset.dead_ends.iter().map(|&state| state as usize));
    if let Some(share) = dead_ends::share_of_samples(dataset).filter(|_| !detail.is_empty()) {
        detail += &format!("; {} of the samples reach one", percent(share));
    }
    add("dead ends", dataset.dead_ends.len(), detail);

    let initial = settings.initial(dataset)?;
    let unreachable = unreachable_states(dataset, initial.as_deref());
    let from = if initial.is_some() { "from the initial states" } else { "from any other state" };
    let detail = if unreachable.is_empty() {
        from.to_owned()
    } else {
        format!("{from}: {}", name_states(dataset, unreachable.clone()))
    };
    add("unreachable states", unreachable.len(), detail);
    let classes = Chain::new(mdp, &Policy::uniform(mdp))?.closed_classes();
    let named = classes.iter().take(3).map(|class| format!("{{{}}}", name_states(dataset, class.clone())));
    add(
        "closed classes",
        classes.len(),
        named.chain((classes.len() > 3).then(|| "…".to_owned())).collect::<Vec<_>>().join(", "),
    );

    Ok(create_table(rows))
}

/// The states that no path from an initial state names, even as where an episode ends. Without initial states, those
/// that no other state names.
fn unreachable_states(dataset: &Dataset, initial: Option<&[f64]>) -> Vec<usize> {
    let (mdp, states) = (&dataset.mdp, 0..dataset.mdp.state_count());
    let mut is_visited: Vec<bool> =
        states.clone().map(|state| initial.is_none_or(|initial| initial[state] > 0.0)).collect();
    let mut is_named = if initial.is_some() { is_visited.clone() } else { vec![false; states.len()] };
    let mut open: Vec<usize> = states.clone().filter(|&state| is_visited[state]).collect();
    while let Some(state) = open.pop() {
        for branch in mdp.pairs(state).flat_map(|pair| mdp.branches(pair)) {
            if let Some(next) = branch.next.state().map(|next| next as usize).filter(|&next| next != state) {
                is_named[next] = true;
                if !branch.next.is_terminated() && !std::mem::replace(&mut is_visited[next], true) {
                    open.push(next);
                }
            }
        }
    }
    states.filter(|&state| !is_named[state]).collect()
}
