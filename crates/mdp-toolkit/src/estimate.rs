//! The estimated model with confidence intervals.

use mdp_io::{Column, Dataset};
use mdp_offline::bound_probability;

use crate::{Criterion, Error, Report, Settings, inference::Request};

/// The model's table, with the columns `lower` and `upper` for each probability. Each interval holds on its own.
///
/// # Errors
/// If the confidence is out of range, or the dataset has neither rows nor numbers of samples.
pub fn estimate_intervals(dataset: &Dataset, settings: &Settings, confidence: f64) -> Result<Report, Error> {
    let mdp = &dataset.mdp;
    let mut report = Report { table: dataset.to_table(), ..Report::default() };
    let intervals = match dataset.pair_counts().filter(|_| dataset.log.is_none() && dataset.outcomes.is_none()) {
        Some(_) if !(confidence > 0.0 && confidence < 1.0) => {
            return Err(Error::Usage("the confidence must be between 0 and 1, such as 0.95".to_owned()));
        }
        Some(counts) => {
            report.notes.push(
                "a stored model has no rows, so its samples are assumed to be independent and of equal weight"
                    .to_owned(),
            );
            let probabilities =
                (0..mdp.pair_count()).flat_map(|pair| mdp.branches(pair).map(move |branch| (pair, branch.probability)));
            probabilities
                .map(|(pair, probability)| bound_probability(probability, counts[pair] as f64, confidence))
                .collect()
        }
        None => {
            let request = Request { purpose: "--confidence", mdp, criterion: Criterion::Average, confidence };
            let (intervals, test) =
                request.analyze(dataset, settings, |analysis| Ok(analysis.bound_probabilities()?))?;
            report.set_markov_test(test, "the intervals are for long-run frequencies");
            intervals
        }
    };
    report.add_intervals([0, 1].map(|side| Column::Numbers(intervals.iter().map(|interval| interval[side]).collect())));
    report.fact("confidence", crate::report::percent(confidence));
    Ok(report)
}
