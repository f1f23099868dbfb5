//! Policy improvement from a log.

use mdp_core::{Discount, Sample};
use mdp_io::{Dataset, Log};
use mdp_offline::{Decision, FOLDS, Improvement};

use crate::{
    Criterion, Error, Report, Settings, dead_ends,
    error::Labelled,
    inference::{Request, get_finite_interval},
    preconditions::check_rewards,
    report::format_interval,
    rounded,
    values::Values,
};

/// A policy better than the logged one, if held-out episodes show that it is.
#[derive(Clone, Debug)]
pub struct Improve {
    /// γ.
    pub discount: Discount,
    /// The confidence of the intervals, and of the test for a gain.
    pub confidence: f64,
}

impl Improve {
    /// Improves. The dataset must have kept its rows.
    ///
    /// # Errors
    /// If the input is no log, the initial distribution is unknown, or the logged policy's value is not finite.
    pub fn run(&self, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        self.report(dataset, settings, false)
    }

    /// As [`run`](Self::run), but gives the candidate even if its gain is not certified.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_uncertified(&self, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        self.report(dataset, settings, true)
    }

    fn report(&self, dataset: &Dataset, settings: &Settings, accepts_uncertified: bool) -> Result<Report, Error> {
        let (criterion, mut report) = (Criterion::Discounted(self.discount), Report::default());
        check_rewards(dataset, criterion)?;
        let sign = if settings.minimize { -1.0 } else { 1.0 };
        let mut settings = settings.clone();
        if let Some(log) =
            dataset.log.as_ref().filter(|_| settings.dead_ends.is_none() && !dataset.dead_ends.is_empty())
        {
            let worst = *settings.dead_ends.insert(sign * self.worst_value(log, sign) + 0.0);
            report.notes.push(format!(
                "dead ends count as {}, the worst that the log's rewards allow; --dead-ends gives another value",
                rounded(worst, 6)
            ));
        }
        let mdp = dead_ends::valued(&dataset.mdp, &dataset.dead_ends, settings.dead_ends, criterion)?;
        let request = Request { purpose: "improve", mdp: &mdp, criterion, confidence: self.confidence };
        let improvement = request.analyze(dataset, &settings, |analysis| {
            settings.required_initial(dataset)?;
            analysis.improve(accepts_uncertified).labelled(dataset)
        })?;
        describe_improvement(&improvement, dataset, &mut report);
        report.set_confidence(self.confidence);
        let values =
            Values { shows_policy: true, ..Values::new(criterion, vec![improvement.values], vec![improvement.policy]) };
        let mut report = values.into_report(report, dataset, &mdp, &settings)?;
        report.set_return(improvement.expected_return);
        Ok(report)
    }

    /// The worst reward at every step: for ever, or at discount 1 for as long as the longest episode.
    fn worst_value(&self, log: &Log, sign: f64) -> f64 {
        let worst = log
            .samples
            .iter()
            .filter(|sample| sample.weight > 0.0)
            .fold(0.0_f64, |worst, sample: &Sample| worst.min(sign * sample.reward));
        let mut lengths = vec![0; log.starts.len()];
        log.episodes.iter().for_each(|&episode| lengths[episode as usize] += 1);
        let longest = lengths.into_iter().max().unwrap_or(log.samples.len());
        worst * if self.discount < Discount::ONE { 1.0 / (1.0 - self.discount.get()) } else { longest as f64 }
    }
}

fn describe_improvement(improvement: &Improvement, dataset: &Dataset, report: &mut Report) {
    let obstacle = match improvement.decision {
        Decision::Certified => None,
        Decision::Unconfirmed => Some("the doubly robust estimate does not confirm a gain"),
        Decision::Drift => Some("the process drifts, and a past gain may not last"),
        _ => Some("no other showed a gain"),
    };
    let is_changed = improvement.caution.is_some();
    report.fact(
        "policy",
        match (is_changed, obstacle) {
            (true, None) => "improved; its gain is certified on held-out data".to_owned(),
            (true, Some(_)) => "an uncertified candidate, which may be worse than the logged policy".to_owned(),
            (false, obstacle) => format!("logged, as {}", obstacle.unwrap_or_default()),
        },
    );
    let units = if improvement.held_out_episodes { "episodes" } else { "rows" };
    let estimator = if improvement.is_doubly_robust { ", doubly robust" } else { "" };
    report.fact("method", format!("cross-fitted{estimator}: {FOLDS} times fitted on 80% of the {units} and evaluated on the rest, then refitted on all"));
    report.set_markov_test(improvement.markov_test, "a gain must also hold without that assumption");
    let interval =
        get_finite_interval(improvement.logged_return).map(|interval| format!(" ({})", format_interval(interval)));
    report.fact("logged return", rounded(improvement.logged_return.value, 5) + &interval.unwrap_or_default());
    report.logged_return = Some(improvement.logged_return.value);
    report.policy_changed = Some(is_changed);
    report.set_gain(improvement.gain);
    if obstacle.is_none() && dataset.log.as_ref().is_some_and(|log| log.propensities.is_empty()) {
        let assumption = "the gain assumes no hidden confounder: that nothing but the state influenced the logged actions; a propensity column removes that assumption";
        report.notes.push(assumption.to_owned());
    }
}
