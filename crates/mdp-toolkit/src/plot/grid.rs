//! The pictures of a gridworld.

use super::{Plot, PlotKind, evidence, field, layout::Layout, numbers};
use crate::{Error, Occupancy, Report, Settings, inference::require_rows, visits::find_state};
use mdp_io::Dataset;
use mdp_plot::GridPlot;

const MOST_TRAILS: usize = 8;

impl Plot {
    pub(super) fn grid(
        &self,
        kind: PlotKind,
        layout: &Layout,
        dataset: &Dataset,
        settings: &Settings,
    ) -> Result<(GridPlot, Report), Error> {
        let mdp = &dataset.mdp;
        let plot = |title: String, name: &str, values: &[f64], is_logarithmic| GridPlot {
            title,
            shape: layout.shape,
            field: field(name, layout.by_cell(f64::NAN, |state| values[state]), is_logarithmic),
            walls: layout.walls.clone(),
            arrows: Vec::new(),
            marked: (layout.exits.clone(), "exit".to_owned()),
            trails: Vec::new(),
        };
        match (kind, evidence(dataset)) {
            (PlotKind::Values, _) => {
                let report = self.values(dataset, settings, None)?;
                let arrows = layout.arrows(&report.policies[0]);
                Ok((
                    GridPlot { arrows, ..plot(self.title("Values", &report), "value", &report.values[0], false) },
                    report,
                ))
            }
            (PlotKind::Successor, _) => {
                let initial = settings.initial(dataset)?;
                let likelihood =
                    |state: usize| initial.as_ref().map_or(f64::from(!mdp.is_idle(state)), |initial| initial[state]);
                let likeliest = (0..mdp.state_count())
                    .rev()
                    .max_by(|&left, &right| likelihood(left).total_cmp(&likelihood(right)))
                    .unwrap_or(0);
                let from = self.from.as_deref().map_or(Ok(likeliest), |label| find_state(dataset, label))?;
                let mut visits = self.visits(dataset, settings, Some(from))?;
                let drawn = plot(
                    self.title("Successor field", &visits.report),
                    "discounted visits",
                    &visits.take_matrix(),
                    true,
                );
                Ok((
                    GridPlot { marked: (layout.cell(from).into_iter().collect(), "start".to_owned()), ..drawn },
                    visits.report,
                ))
            }
            (_, Some((name, amounts))) => {
                let by_state: Vec<f64> =
                    (0..mdp.state_count()).map(|state| amounts[mdp.pairs(state)].iter().sum()).collect();
                let mut drawn = plot("Visits in the log".to_owned(), name, &by_state, true);
                if kind == PlotKind::Trajectories {
                    let log = require_rows(dataset, "a picture of trajectories")?;
                    drawn.trails = vec![Vec::new(); log.starts.len().clamp(1, MOST_TRAILS)];
                    for (index, sample) in log.samples.iter().enumerate() {
                        let step = layout
                            .cell(sample.state as usize)
                            .zip(sample.next.state().and_then(|next| layout.cell(next as usize)));
                        let trail =
                            drawn.trails.get_mut(log.episodes.get(index).map_or(0, |&episode| episode as usize));
                        trail.filter(|trail| trail.len() < 2_000).into_iter().for_each(|trail| trail.extend(step));
                    }
                    drawn.title = format!("Visits in the log, and {} of its episodes", drawn.trails.len());
                }
                Ok((drawn, Report::default()))
            }
            (PlotKind::Trajectories, None) => {
                Err(Error::Model("a picture of trajectories needs a log; `mdp simulate` makes one".to_owned()))
            }
            (_, None) => {
                let report = Occupancy { criterion: self.criterion()?, policy: self.policy(dataset, settings)? }
                    .run(dataset, settings)?;
                Ok((
                    plot(
                        self.title("Occupancy", &report),
                        "visits",
                        numbers(&report, "visits").unwrap_or_default(),
                        true,
                    ),
                    report,
                ))
            }
        }
    }
}
