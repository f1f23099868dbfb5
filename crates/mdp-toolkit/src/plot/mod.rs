//! Chooses a picture, and computes what it shows.

mod grid;
mod layout;

use std::{io::Write, path::Path};

use mdp_core::{Labels, Policy};
use mdp_io::{Column, Dataset, printable, write_atomically};
pub use mdp_plot::Picture;
use mdp_plot::{Field, GraphPlot, HeatMap, ValuePlot};

use crate::{
    Criterion, Error, Evaluate, PolicyChoice, Report, Settings, Solve, SuccessorQuery, report::percent,
    visits::find_state,
};
use layout::Layout;

/// The most entries of a heat map before it is averaged down.
const MOST_ENTRIES: usize = 25_000_000;

/// What to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlotKind {
    /// Values: on a grid with the policy's arrows, and otherwise in order, with their intervals if the input is a log.
    Values,
    /// The moves under the policy, for up to 40 states.
    Graph,
    /// On a grid, the visits from one cell; otherwise all of Φ.
    Successor,
    /// On a grid, the samples of each cell if they are known, or else the occupancy.
    Visits,
    /// On a grid, the first episodes of a log.
    Trajectories,
    /// The samples of each state and action.
    Coverage,
}

/// A picture of a model or a log.
#[derive(Clone, Debug, Default)]
pub struct Plot {
    /// By default the values on a grid, the graph of a small model, and the values of any other.
    pub kind: Option<PlotKind>,
    /// How rewards or visits add up, for the kinds that need it.
    pub criterion: Option<Criterion>,
    /// The policy.
    pub policy: PolicyChoice,
    /// Use the best policy instead.
    pub optimal: bool,
    /// The cell whose successor field is shown; by default the likeliest initial one.
    pub from: Option<String>,
    /// The columns of the grid whose cells the states number, where the moves do not show it.
    pub columns: Option<usize>,
}

/// Saves a picture as the `.svg` or `.png` that the path names, whole or not at all.
///
/// # Errors
/// If the path names neither, or cannot be written.
pub fn save_picture(picture: &Picture, path: &Path) -> Result<(), Error> {
    let is = |extension: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    if !is("svg") && !is("png") {
        return Err(Error::Usage("a picture's file must end in .svg or .png".to_owned()));
    }
    Ok(write_atomically(path, |file| {
        Ok(file.write_all(&if is("png") { picture.png()? } else { picture.svg().into() })?)
    })?)
}

fn texts(labels: &Labels) -> Vec<String> {
    labels.iter().map(|label| printable(label).into_owned()).collect()
}

fn field(name: &str, values: Vec<f64>, is_logarithmic: bool) -> Field {
    Field { name: name.to_owned(), values, is_logarithmic }
}

fn numbers<'a>(report: &'a Report, name: &str) -> Option<&'a [f64]> {
    if let Column::Numbers(numbers) = report.table.column(name)? { Some(numbers) } else { None }
}

/// The samples of each pair, or else its weight.
fn evidence(dataset: &Dataset) -> Option<(&'static str, Vec<f64>)> {
    dataset
        .pair_counts()
        .map(|counts| ("samples", counts.into_iter().map(|count| count as f64).collect()))
        .or_else(|| Some(("weight", dataset.pair_weights()?)))
}

impl Plot {
    /// Draws the picture, and reports on what it shows.
    ///
    /// # Errors
    /// If the input cannot give this kind of picture, or as the verb that computes it.
    pub fn run(&self, dataset: &Dataset, settings: &Settings) -> Result<(Picture, Report), Error> {
        let layout = Layout::find(dataset, self.columns)?;
        let is_small = dataset.states.len() <= GraphPlot::MOST_STATES;
        let kind = self.kind.unwrap_or(if layout.is_none() && is_small { PlotKind::Graph } else { PlotKind::Values });
        match (kind, layout) {
            (PlotKind::Coverage, _) => Ok((coverage(dataset)?, Report::default())),
            (PlotKind::Graph, _) if is_small => self.graph(dataset, settings),
            (PlotKind::Graph, _) => Err(Error::TooLarge(format!(
                "a graph shows at most {} states; try --kind successor",
                GraphPlot::MOST_STATES
            ))),
            (_, Some(layout)) => {
                self.grid(kind, &layout, dataset, settings).map(|(plot, report)| (plot.draw(), report))
            }
            (PlotKind::Values, None) => self.ranking(dataset, settings),
            (PlotKind::Successor, None) => self.matrix(dataset, settings),
            (_, None) => Err(Error::Model(
                "this kind of picture needs a grid, and the moves show none; give its width with --columns".to_owned(),
            )),
        }
    }

    fn criterion(&self) -> Result<Criterion, Error> {
        self.criterion.map_or_else(|| Criterion::new(None, None, false), Ok)
    }

    fn title(&self, subject: &str, report: &Report) -> String {
        let named = report.facts.iter().find(|fact| fact.0 == "policy").map(|fact| &*fact.1);
        let policy = match (self.optimal, named) {
            (true, _) => " of the best policy".to_owned(),
            (_, Some(name @ ("logged" | "uniform" | "given"))) => format!(" of the {name} policy"),
            (_, name) => {
                name.map_or(String::new(), |file| format!(" of {}", file.rsplit(['/', '\\']).next().unwrap_or(file)))
            }
        };
        match self.criterion {
            Some(Criterion::Discounted(discount)) => format!("{subject}{policy}, discount {}", discount.get()),
            Some(Criterion::Horizon(steps, _)) => format!("{subject}{policy}, {steps} steps"),
            _ => format!("{subject}{policy}, per step in the long run"),
        }
    }

    fn values(&self, dataset: &Dataset, settings: &Settings, confidence: Option<f64>) -> Result<Report, Error> {
        if !dataset.has_rewards {
            return Err(Error::Model(
                "the input has no rewards, so it has no values; try --kind successor or coverage".to_owned(),
            ));
        } else if self.optimal {
            return Solve::new(self.criterion()?).run(dataset, settings);
        }
        Evaluate { policy: self.policy.clone(), confidence, ..Evaluate::new(self.criterion()?) }.run(dataset, settings)
    }

    fn policy(&self, dataset: &Dataset, settings: &Settings) -> Result<PolicyChoice, Error> {
        Ok(if self.optimal {
            crate::PolicySource::Given(self.values(dataset, settings, None)?.policies).into()
        } else {
            self.policy.clone()
        })
    }

    fn visits(&self, dataset: &Dataset, settings: &Settings, from: Option<usize>) -> Result<crate::Visits, Error> {
        let Some(Criterion::Discounted(discount)) = self.criterion else {
            return Err(Error::Usage("this kind of picture needs --discount".to_owned()));
        };
        let from = from.map(|state| dataset.states.get(state).to_owned());
        SuccessorQuery { discount, policy: self.policy(dataset, settings)?, from, to: None }.run(dataset, settings)
    }

    fn graph(&self, dataset: &Dataset, settings: &Settings) -> Result<(Picture, Report), Error> {
        let (mdp, mut report) = (&dataset.mdp, Report::default());
        let (policy, values): (Policy, _) = if dataset.has_rewards {
            report = self.values(dataset, settings, None)?;
            (report.policies[0].clone(), report.values[0].clone())
        } else {
            (self.policy.stationary(dataset, settings, &mut report)?, vec![f64::NAN; mdp.state_count()])
        };
        let taken = policy.pair_probabilities(mdp)?;
        let mut edges = std::collections::BTreeMap::new();
        for (state, pair) in mdp.all_pairs().filter(|&(_, pair)| taken[pair] > 0.0) {
            for (next, branch) in mdp.branches(pair).filter_map(|branch| Some((branch.next.state()?, branch))) {
                *edges.entry((state, next as usize)).or_insert(0.0) += taken[pair] * branch.probability;
            }
        }
        let edges = edges.into_iter().map(|((from, to), probability)| (from, to, probability)).collect();
        let plot = GraphPlot {
            title: self.title("Moves and values", &report),
            labels: texts(&dataset.states),
            field: field("value", values, false),
            edges,
        };
        Ok((plot.draw(), report))
    }

    fn ranking(&self, dataset: &Dataset, settings: &Settings) -> Result<(Picture, Report), Error> {
        let confidence =
            (dataset.log.is_some() && matches!(self.criterion, Some(Criterion::Discounted(_)))).then_some(0.95);
        let report = self.values(dataset, settings, confidence).or_else(|error| match (error, confidence) {
            (Error::Undefined(_), Some(_)) => self.values(dataset, settings, None),
            (error, _) => Err(error),
        })?;
        let ends = numbers(&report, "lower").zip(numbers(&report, "upper"));
        let ends = ends.filter(|(lower, _)| {
            lower.iter().zip(&report.values[0]).all(|(end, value)| end.is_nan() == value.is_nan())
        });
        let intervals = ends.map(|(lower, upper)| {
            (format!("{} interval", percent(0.95)), lower.iter().zip(upper).map(|(&low, &high)| [low, high]).collect())
        });
        let plot = ValuePlot {
            title: self.title("Values", &report),
            labels: texts(&dataset.states),
            values: report.values[0].clone(),
            intervals,
        };
        Ok((plot.draw(), report))
    }

    fn matrix(&self, dataset: &Dataset, settings: &Settings) -> Result<(Picture, Report), Error> {
        let mut visits =
            self.visits(dataset, settings, self.from.as_deref().map(|label| find_state(dataset, label)).transpose()?)?;
        let (title, labels) = (self.title("Successor representation", &visits.report), texts(&dataset.states));
        let rows = ("from".to_owned(), visits.from.iter().map(|&state| labels[state].clone()).collect());
        let plot = HeatMap {
            title,
            rows,
            columns: ("to".to_owned(), labels),
            field: field("discounted visits", visits.take_matrix(), true),
        };
        Ok((plot.draw(), visits.report))
    }
}

fn coverage(dataset: &Dataset) -> Result<Picture, Error> {
    let (name, amounts) =
        evidence(dataset).ok_or_else(|| Error::Model("coverage needs a log, or a model with weights".to_owned()))?;
    let (mdp, width) = (&dataset.mdp, dataset.mdp.action_count());
    if mdp.state_count() * width > MOST_ENTRIES {
        return Err(Error::TooLarge(format!("coverage shows at most {MOST_ENTRIES} pairs; `mdp inspect` sums it up")));
    }
    let mut entries = vec![0.0; mdp.state_count() * width];
    mdp.all_pairs().for_each(|(state, pair)| entries[state * width + mdp.actions()[pair] as usize] = amounts[pair]);
    let (rows, columns) =
        (("state".to_owned(), texts(&dataset.states)), ("action".to_owned(), texts(&dataset.actions)));
    Ok(HeatMap { title: "Coverage of states and actions".to_owned(), rows, columns, field: field(name, entries, true) }
        .draw())
}
