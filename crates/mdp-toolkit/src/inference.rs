//! What the commands that need a log's rows share: the analysis, and its findings in words.

use mdp_core::{Discount, Mdp};
use mdp_io::{Column, Dataset, Log};
use mdp_offline::{Analysis, AnalysisOptions, Estimate, Evidence, Horizon, Margins, MarkovTest, Question};

use crate::{Criterion, Error, InitialSource, Report, Settings, report::percent, rounded};

pub(crate) const DEFAULT_CONFIDENCE: f64 = 0.95;

pub(crate) fn require_rows<'a>(dataset: &'a Dataset, purpose: &str) -> Result<&'a Log, Error> {
    dataset.log.as_ref().ok_or_else(|| {
        Error::Model(format!("{purpose} needs the rows of a log, and a model holds none; start from the log itself"))
    })
}

pub(crate) struct Request<'a> {
    /// The option or command that needs the rows, for a message.
    pub(crate) purpose: &'a str,
    /// The dataset's model, or the same with its dead ends valued.
    pub(crate) mdp: &'a Mdp,
    pub(crate) criterion: Criterion,
    pub(crate) confidence: f64,
}

impl Request<'_> {
    /// Calls `job` with the analysis of the dataset's rows.
    pub(crate) fn analyze<T>(
        &self,
        dataset: &Dataset,
        settings: &Settings,
        job: impl FnOnce(Analysis) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let log = require_rows(dataset, self.purpose)?;
        let evidence = Evidence {
            mdp: self.mdp,
            samples: &log.samples,
            episodes: &log.episodes,
            starts: &log.starts,
            weights_are_counts: log.weights_are_counts,
        };
        let (discount, horizon) = match self.criterion {
            Criterion::Discounted(discount) => (discount, Horizon::Infinite),
            Criterion::Horizon(step_count, discount) => (discount, Horizon::Steps(step_count)),
            Criterion::Average => (Discount::ONE, Horizon::Average),
        };
        // The log's own initial distribution is an estimate too.
        let initial = settings.initial(dataset)?.filter(|_| !matches!(settings.initial, InitialSource::Data));
        let question = Question {
            discount,
            confidence: self.confidence,
            initial: initial.as_deref(),
            backend: settings.backend(),
            options: settings.options()?,
        };
        let options = AnalysisOptions {
            propensities: &log.propensities,
            horizon,
            estimator: settings.estimator,
            assumes_markov: settings.assume_markov,
            minimizes: settings.minimize,
        };
        job(Analysis::new(&evidence, &question, options)?)
    }
}

pub(crate) fn get_finite_interval(estimate: Estimate) -> Option<[f64; 2]> {
    estimate.half_width.is_finite().then(|| estimate.interval())
}

/// Returns the lower or the upper end of each interval; NaN where there is none.
pub(crate) fn compute_ends(values: &[f64], margins: &[Margins], side: usize) -> Vec<f64> {
    let compute_end = |(value, margins): (&f64, &Margins)| {
        if margins[side].is_finite() { value + [-1.0, 1.0][side] * margins[side] } else { f64::NAN }
    };
    values.iter().zip(margins).map(compute_end).collect()
}

impl Report {
    pub(crate) fn add_intervals(&mut self, [lower, upper]: [Column; 2]) {
        self.table = std::mem::take(&mut self.table).with("lower", lower).with("upper", upper);
    }

    pub(crate) fn set_confidence(&mut self, confidence: f64) {
        self.fact(
            "confidence",
            format!("{}, for sampling error; the error bound is the solver's alone", percent(confidence)),
        );
    }

    pub(crate) fn set_return(&mut self, estimate: Estimate) {
        self.expected_return = Some(estimate.value);
        self.interval = get_finite_interval(estimate);
    }

    pub(crate) fn set_gain(&mut self, estimate: Estimate) {
        self.gain = Some(estimate.value);
        self.gain_interval = get_finite_interval(estimate);
    }

    /// Records the test, with a note on what it detected and what helps. `consequence` says what was done about it.
    pub(crate) fn set_markov_test(&mut self, test: Option<MarkovTest>, consequence: &str) {
        let Some(test) = test else { return };
        self.markov_p_value = Some(test.p_value);
        let verdict = if test.is_rejected() { "rejected" } else { "passed" };
        self.fact("Markov test", format!("{verdict}, p = {}", rounded(test.p_value, 2)));
        let findings = [
            (test.depends_on_outcomes, "earlier outcomes"),
            (test.depends_on_actions, "earlier actions"),
            (test.has_drift, "their time in the log"),
        ];
        let remedies = [
            (test.depends_on_outcomes || test.depends_on_actions, "--order 2 or a richer state"),
            (test.has_drift, "a shorter period"),
        ];
        let join = |items: &[(bool, &str)], separator| {
            items.iter().filter(|item| item.0).map(|item| item.1).collect::<Vec<_>>().join(separator)
        };
        if test.is_rejected() {
            self.notes.push(format!(
                "the log is not Markov in these states, as outcomes depend on {}; {consequence}; try {}, or skip the test with --assume-markov",
                join(&findings, " and "),
                join(&remedies, ", or ")
            ));
        }
    }
}
