//! The successor representation at work, without forming it.

use mdp_analytic::Successor;
use mdp_core::{Discount, Progress};
use mdp_io::{Column, Dataset, Table, quoted};

use crate::{Criterion, Error, PolicyChoice, Report, Settings, error::Labelled, report::state_column, rounded};

/// Φ times each of some named features, which have a number for each state: the columns `state` and those names.
///
/// # Errors
/// If the policy or a feature does not fit, a total has no limit, or the bound cannot be proven.
pub fn successor_features(
    dataset: &Dataset,
    settings: &Settings,
    (discount, policy): (Discount, &PolicyChoice),
    features: &[(String, Vec<f64>)],
) -> Result<Report, Error> {
    let mut report = Report::default();
    let chain = policy.build_chain(dataset, settings, Criterion::Discounted(discount), &mut report)?;
    let mut successor = Successor::new(&chain, discount, settings.backend(), &settings.options()?);
    let (mut table, mut bound) =
        (Table::default().with("state", state_column(dataset, 0..chain.state_count())), 0.0_f64);
    for (done, (name, feature)) in features.iter().enumerate() {
        settings.read.monitor.report(Progress::Parts(done, features.len())).map_err(mdp_io::IoError::from)?;
        if let Some(state) =
            feature.iter().position(|number| !number.is_finite()).filter(|&state| state < chain.state_count())
        {
            let (name, label) = (quoted(name), quoted(dataset.states.get(state)));
            return Err(Error::Model(format!(
                "feature {name} is {} in state {label}, but must be finite",
                feature[state]
            )));
        }
        let found = successor.times(feature).labelled(dataset)?;
        (table, bound) = (table.with(name, Column::Numbers(found.values)), bound.max(found.error_bound));
    }
    report.fact("method", successor.method());
    Ok(Report { table, error_bound: Some(bound), ..report })
}

/// The leading eigenvalues of Φ and their right eigenvectors, with a row for each rank and state.
///
/// # Errors
/// If the count is out of range, Φ has infinite entries, or the search does not converge.
pub fn eigenpairs(
    dataset: &Dataset,
    settings: &Settings,
    (discount, policy): (Discount, &PolicyChoice),
    count: usize,
) -> Result<Report, Error> {
    let mut report = Report::default();
    let chain = policy.build_chain(dataset, settings, Criterion::Discounted(discount), &mut report)?;
    let pairs = Successor::new(&chain, discount, settings.backend(), &settings.options()?)
        .eigenpairs(count)
        .labelled(dataset)?;
    report.fact("method", "block Krylov iteration");
    report.fact("largest residual", rounded(pairs.iter().fold(0.0, |largest, pair| pair.residual.max(largest)), 2));
    let states = 0..chain.state_count();
    let values = |part: usize| {
        Column::Numbers(pairs.iter().flat_map(|pair| states.clone().map(move |_| pair.value[part])).collect())
    };
    let entries =
        |part: usize| Column::Numbers(pairs.iter().flat_map(|pair| &pair.vector).map(|entry| entry[part]).collect());
    report.table = Table::default()
        .with("rank", Column::Integers((1..=count as i64).flat_map(|rank| states.clone().map(move |_| rank)).collect()))
        .with("eigenvalue", values(0))
        .with("eigenvalue_imaginary", values(1))
        .with("state", state_column(dataset, (0..count).flat_map(|_| states.clone())))
        .with("entry", entries(0))
        .with("entry_imaginary", entries(1));
    Ok(report)
}
