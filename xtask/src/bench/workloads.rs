//! What is timed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    /// From a log file to a model file, by the command.
    Estimate,
    /// V_π from dense P, R and π.
    DenseValue,
    /// Φ from a dense P_π.
    DenseSuccessor,
    /// V_π of the uniform policy.
    Value,
    /// The optimal values at a discount below 1.
    Control,
    /// The same for [`HORIZON`] steps.
    Horizon,
    /// The optimal gain.
    Average,
    /// The optimal values at discount 1.
    Total,
    /// The same as `Control`, against an L1 budget for each pair. Its yardstick is our own nominal solve.
    RobustPair,
    /// The same, with a budget for each state.
    RobustState,
    /// [`STEPS`] steps of the uniform policy, on one thread. It has no peer.
    Simulate,
    /// One of [`VERBS`], from its input file. It has no peer.
    Verb,
}

/// The verbs that no other job times: a name, the command's words, the input's shape and states, and the output's type.
const VERBS: [(&str, &str, &str, usize, &str); 10] = [
    ("inspect", "inspect", "episodes", 10_000, "csv"),
    ("confidence", "evaluate --discount 0.95 --confidence 0.95 --dead-ends 0", "episodes", 10_000, "csv"),
    ("improve", "improve --discount 0.95", "episodes", 10_000, "csv"),
    ("convert", "convert", "episodes", 10_000, "parquet"),
    ("occupancy", "occupancy --policy uniform --discount 0.99", "episodes", 10_000, "csv"),
    ("successor-row", "successor --policy uniform --discount 0.99 --from 0", "grid", 90_000, "csv"),
    ("successor", "successor --policy uniform --discount 0.99", "garnet", 1_000, "npz"),
    ("eigen", "successor --policy uniform --discount 0.99 --eigen 4", "grid", 10_000, "csv"),
    ("plot", "plot --optimal --discount 0.99", "grid", 90_000, "png"),
    ("generate", "generate garnet --states 100000", "garnet", 100_000, "npz"),
];

pub const STEPS: u32 = 10_000_000;
pub const BUDGET: f64 = 0.2;

pub const HORIZON: usize = 100;

impl Job {
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).expect("a job is a word")
    }

    /// The jobs that share a mean.
    pub fn group(self) -> &'static str {
        match self {
            Self::Estimate => "log file to model file",
            Self::DenseValue | Self::DenseSuccessor => "dense V_π and Φ",
            Self::Value => "sparse V_π",
            Self::Control => "optimal control, discounted",
            Self::Horizon | Self::Average | Self::Total => "optimal control, other criteria",
            Self::RobustPair | Self::RobustState => "robust control, against our nominal solve",
            Self::Simulate | Self::Verb => "other verbs",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workload {
    pub job: Job,
    /// A kind of model, or of a log's labels.
    pub shape: String,
    pub states: usize,
    pub is_shuffled: bool,
    /// Whether our side is timed through the Python package.
    #[serde(default)]
    pub in_python: bool,
    pub discount: f64,
    /// For [`Job::Verb`], which.
    #[serde(default)]
    pub verb: String,
    /// The rows of a log.
    pub rows: usize,
    pub extension: String,
}

impl Workload {
    fn new(job: Job, shape: &str, states: usize, discount: f64) -> Self {
        Self {
            job,
            shape: shape.to_owned(),
            states,
            is_shuffled: false,
            in_python: false,
            discount,
            verb: String::new(),
            rows: 0,
            extension: "npz".to_owned(),
        }
    }

    fn input_name(&self) -> String {
        format!("{}-{}{}", self.shape, self.states, if self.is_shuffled { "-shuffled" } else { "" })
    }

    pub fn name(&self) -> String {
        let (job, setting) = match self.job {
            Job::Estimate => (self.job.name(), self.extension.clone()),
            Job::Verb => (format!("verb/{}", self.verb), self.extension.clone()),
            _ => (self.job.name(), self.discount.to_string()),
        };
        format!("{}{job}/{}/{setting}", if self.in_python { "python/" } else { "" }, self.input_name())
    }

    pub fn input(&self, folder: &Path) -> PathBuf {
        let rows = if self.rows > 0 { format!("-{}-rows", self.rows) } else { String::new() };
        folder.join(format!("{}{rows}.{}", self.input_name(), self.extension))
    }

    /// Where our side leaves its answer, for the peers to be checked against.
    pub fn answer(&self, folder: &Path) -> PathBuf {
        folder.join(format!("answer.{}", self.extension))
    }

    /// The arguments of the command that does the job from file to file. The last is the output.
    pub fn command(&self, folder: &Path) -> Option<Vec<String>> {
        let verb = VERBS.iter().find(|verb| verb.0 == self.verb);
        let words = match self.job {
            Job::Verb => verb?.1.to_owned(),
            Job::Estimate => "estimate".to_owned(),
            Job::Value => format!("evaluate --policy uniform --discount {}", self.discount),
            Job::Control | Job::Total => format!("solve --discount {}", self.discount),
            Job::Horizon => format!("solve --horizon {HORIZON}"),
            Job::Average => "solve --average".to_owned(),
            Job::RobustPair => format!("solve --discount {} --robust sa-l1 --budget {BUDGET}", self.discount),
            Job::RobustState => format!("solve --discount {} --robust s-l1 --budget {BUDGET}", self.discount),
            Job::Simulate => format!("simulate --policy uniform --episodes {} --steps 100", STEPS / 100),
            Job::DenseValue | Job::DenseSuccessor => return None,
        };
        let values = folder.join("values").with_extension(verb.map_or("csv", |verb| verb.4));
        let output = if self.job == Job::Estimate { self.answer(folder) } else { values };
        let input = (self.verb != "generate").then(|| self.input(folder).display().to_string());
        Some(
            words
                .split(' ')
                .map(str::to_owned)
                .chain(input)
                .chain(["-o".to_owned(), output.display().to_string()])
                .collect(),
        )
    }
}

const MODELS: [(&str, usize); 6] = [
    ("garnet", 1_000),
    ("garnet", 100_000),
    ("grid", 90_000),
    ("queue", 200_000),
    ("inventory", 10_000),
    ("clusters", 100_000),
];

const OTHER_MODELS: [(&str, usize); 37] = [
    ("garnet", 10),
    ("tandem", 64_000),
    ("ring", 100_000),
    ("maze", 40_000),
    ("sure-moves", 100_000),
    ("popular", 50_000),
    ("long-rows", 2_000),
    ("many-actions", 1_500),
    ("islands", 80_000),
    ("replacement", 100_000),
    ("species", 30_000),
    ("river", 60_000),
    ("exits", 40_000),
    ("estimated", 80_000),
    ("gambler", 1_500),
    ("mountain-car", 62_500),
    ("sysadmin", 16_384),
    ("taxi", 50_000),
    ("savings", 2_800),
    ("car-rental", 961),
    ("racetrack", 67_500),
    ("hanoi", 59_049),
    ("option", 80_200),
    ("bandit", 91_390),
    ("pendulum", 40_000),
    ("reservoir", 26_000),
    ("perishable", 14_641),
    ("puzzle", 181_440),
    ("freshness", 64_000),
    ("recommender", 1_200),
    ("pig", 80_000),
    ("admission", 30_000),
    ("pricing", 40_000),
    ("fishery", 3_000),
    ("sailing", 51_200),
    ("falling-blocks", 100_000),
    ("conversions", 60_000),
];

pub fn all(is_quick: bool) -> Vec<Workload> {
    let sized = |size: usize| if is_quick && size > 1_000 { size / 10 } else { size };
    let discounts = if is_quick { &[0.99][..] } else { &[0.99, 0.999] };
    let mut all = Vec::new();
    for (labels, states) in [("integers", 1_000), ("integers", 100_000), ("texts", 20_000)] {
        for extension in ["csv", "parquet"] {
            let (rows, extension) = (sized(10_000_000), extension.to_owned());
            all.push(Workload { rows, extension, ..Workload::new(Job::Estimate, labels, sized(states), 0.0) });
        }
    }
    for states in [20, 100, 300, 1_000, 3_000].into_iter().filter(|&states| !is_quick || states <= 1_000) {
        all.extend([Job::DenseValue, Job::DenseSuccessor].map(|job| Workload::new(job, "full", states, 0.99)));
    }
    // `full` mixes at once, so a few products solve it. These take dozens, or a factorisation.
    let slow = [("persistent", 100), ("persistent", 300), ("persistent", 1_000), ("persistent", 3_000), ("grid", 900)];
    let slow = slow.into_iter().filter(|model| !is_quick || model.1 <= 1_000);
    all.extend(slow.map(|(shape, states)| Workload::new(Job::DenseValue, shape, states, 0.99)));
    all.push(Workload { is_shuffled: true, ..Workload::new(Job::DenseValue, "grid", 900, 0.99) });
    for (shape, states) in MODELS {
        for job in [Job::Value, Job::Control] {
            all.extend(discounts.iter().map(|&discount| Workload::new(job, shape, sized(states), discount)));
        }
    }
    // In their own numbering at one discount, and renumbered at random at the other.
    let renumbered = MODELS[1..].iter().chain(&OTHER_MODELS[1..]).map(|model| (model, true, 0.999));
    for (&(shape, states), is_shuffled, discount) in
        OTHER_MODELS.iter().map(|model| (model, false, 0.99)).chain(renumbered).filter(|_| !is_quick)
    {
        all.extend(
            [Job::Value, Job::Control]
                .map(|job| Workload { is_shuffled, ..Workload::new(job, shape, states, discount) }),
        );
    }
    let huge = [100_000, 1_000_000].map(|states| Workload::new(Job::Control, "huge", states, 0.99));
    all.extend(huge.into_iter().filter(|_| !is_quick));
    for (verb, _, shape, states, _) in VERBS.into_iter().filter(|_| !is_quick) {
        let (rows, extension) = if shape == "episodes" { (2_000_000, "csv") } else { (0, "npz") };
        all.push(Workload {
            verb: verb.to_owned(),
            rows,
            extension: extension.to_owned(),
            ..Workload::new(Job::Verb, shape, states, 0.0)
        });
    }
    for ((shape, states), is_shuffled) in [(1, false), (2, false), (4, false), (2, true), (4, true)]
        .map(|(index, is_shuffled)| (MODELS[index], is_shuffled))
    {
        all.extend(
            [Job::RobustPair, Job::RobustState]
                .map(|job| Workload { is_shuffled, ..Workload::new(job, shape, sized(states), 0.99) }),
        );
    }
    let others = [
        (Job::Simulate, "garnet", 100),
        (Job::Simulate, "queue", 100),
        (Job::Horizon, "garnet", 10_000),
        (Job::Horizon, "grid", 10_000),
        (Job::Average, "garnet", 100_000),
        (Job::Average, "inventory", 1_000),
        (Job::Total, "grid", 90_000),
        (Job::Total, "corridor", 1_000_000),
    ];
    for (job, shape, states) in others {
        let workload = Workload::new(job, shape, sized(states), 1.0);
        all.extend(
            ["grid", "inventory", "corridor"]
                .contains(&shape)
                .then(|| Workload { is_shuffled: true, ..workload.clone() }),
        );
        all.push(workload);
    }
    let is_for_python = |workload: &&Workload| match workload.job {
        Job::Estimate => workload.extension == "parquet",
        Job::Value | Job::Control => {
            workload.discount == 0.99
                && MODELS[..5].iter().any(|model| (model.0, sized(model.1)) == (&workload.shape, workload.states))
        }
        // Arrays hold no rewards by successor, which `inventory` has and nature exploits.
        Job::RobustPair | Job::RobustState => !workload.is_shuffled && workload.shape != "inventory",
        Job::Horizon | Job::Average | Job::Total => !workload.is_shuffled && workload.shape != "corridor",
        job => matches!(job, Job::DenseValue | Job::DenseSuccessor | Job::Verb),
    };
    all.extend(
        all.clone().iter().filter(is_for_python).map(|workload| Workload { in_python: true, ..workload.clone() }),
    );
    all
}
