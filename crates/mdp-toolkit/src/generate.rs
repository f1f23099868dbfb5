use mdp_core::Mdp;
use mdp_io::{Dataset, Initial, quoted};
use mdp_sim::{Domain, Grid, SimError, domains};

use crate::Error;

/// Each built-in domain's name, the options that it takes with their defaults, and what it is.
pub const DOMAINS: [(&str, &str, &str); 24] = [
    (
        "grid",
        "--rows 5 --columns 5 --success 0.8",
        "from the top left to a goal at the bottom right, at a cost of 1 a step",
    ),
    ("map", "--map FILE --success 1", "a grid from a text map: # wall, s start, g goal, space floor"),
    ("four-rooms", "--size 5 --success 1", "four rooms of that size, with doors between them"),
    ("sutton-barto-3.5", "", "the 5×5 grid with two jumps"),
    ("sutton-barto-4.1", "--size 4 --success 1", "the grid with two terminal corners"),
    ("two-minima", "--size 10 --epsilon 0.5 --success 1", "a grid with a better and a worse exit"),
    ("many-minima", "--size 10 --success 1", "a grid with exits along a diagonal"),
    ("four-minima", "--size 5 --epsilon 0.5 --success 0.8", "a grid with an exit in each edge"),
    ("chain", "--states 7 --success 0.9", "a row of states with a loss at one end and a prize at the other"),
    ("river-swim", "--states 6", "a small sure reward downstream, and a large one upstream"),
    ("cake-world", "--epsilon 0.1 --discount 0.9", "a treat that is just not worth it"),
    ("two-circles", "", "a sooner or a larger reward"),
    ("two-state", "", "Puterman's two-state example"),
    ("imani", "", "the off-policy gradient counterexample"),
    ("inventory", "--states 50 --actions 10 --successors 12", "how much to order; successors are the possible demands"),
    ("invasive-species", "--states 50", "when to treat a growing population"),
    ("machine-replacement", "--states 10", "when to replace a wearing machine"),
    ("queue", "--states 100", "how fast to serve"),
    ("tandem", "--size 10", "three queues of that size in a row, and where to send a spare worker"),
    ("ring", "--states 1000", "a long circular route with stops worth skipping"),
    (
        "popular",
        "--states 1000 --actions 5 --successors 10 --seed 0",
        "random, with a few states that most moves lead to",
    ),
    ("garnet", "--states 100 --actions 5 --successors 10 --seed 0", "random, with rewards from 0 to 1"),
    (
        "clusters",
        "--states 1000 --actions 5 --successors 10 --size 100 --epsilon 0.001 --seed 0",
        "garnets of that size, which leak epsilon",
    ),
    ("shop", "", "visitors to a web shop, and which offers to show them"),
];

/// A built-in domain. Each takes only the options that [`DOMAINS`] lists for it.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each is the option of that name")]
pub struct Generate {
    pub name: String,
    pub states: Option<usize>,
    pub actions: Option<usize>,
    pub successors: Option<usize>,
    pub size: Option<usize>,
    pub rows: Option<usize>,
    pub columns: Option<usize>,
    pub success: Option<f64>,
    pub epsilon: Option<f64>,
    pub discount: Option<f64>,
    pub seed: Option<u64>,
    /// The text of a map.
    pub map: Option<String>,
}

impl From<SimError> for Error {
    fn from(error: SimError) -> Self {
        match error {
            SimError::Model(error) => error.into(),
            SimError::Parameter { .. } => Self::Usage(error.to_string()),
            _ => Self::Model(error.to_string()),
        }
    }
}

impl Generate {
    /// Builds the model.
    ///
    /// # Errors
    /// If the name is unknown, or an option is out of range or not one of the domain's.
    pub fn run(&self) -> Result<Dataset, Error> {
        let plain = |name: &str| name.replace(['-', '_', '.'], "").to_lowercase();
        let Some(&(name, defaults, _)) = DOMAINS.iter().find(|domain| plain(domain.0) == plain(&self.name)) else {
            return Err(Error::Usage(format!(
                "there is no domain {}; there are {}",
                quoted(&self.name),
                DOMAINS.map(|domain| domain.0).join(", ")
            )));
        };
        let default =
            |option: &str| defaults.split(' ').skip_while(|word| word.strip_prefix("--") != Some(option)).nth(1);
        let counts = [
            ("states", self.states),
            ("actions", self.actions),
            ("successors", self.successors),
            ("size", self.size),
            ("rows", self.rows),
            ("columns", self.columns),
        ];
        let numbers = [("success", self.success), ("epsilon", self.epsilon), ("discount", self.discount)];
        let given = counts
            .iter()
            .map(|count| (count.0, count.1.is_some()))
            .chain(numbers.map(|number| (number.0, number.1.is_some())));
        if let Some((option, _)) =
            given.chain([("map", self.map.is_some())]).find(|&(option, is_given)| is_given && default(option).is_none())
        {
            return Err(Error::Usage(format!(
                "{name} has no option --{option}; it takes {}",
                if defaults.is_empty() { "none" } else { defaults }
            )));
        }
        let [states, actions, successors, size, rows, columns] =
            counts.map(|(option, given)| given.or_else(|| default(option)?.parse().ok()).unwrap_or(0));
        let [success, epsilon, discount] =
            numbers.map(|(option, given)| given.or_else(|| default(option)?.parse().ok()).unwrap_or(0.0));
        if size > 5_000 && name != "clusters" {
            return Err(Error::Usage("--size must be at most 5000".to_owned()));
        }

        let seed = self.seed.unwrap_or(0);
        let grid = |grid: Grid| grid.success(success).domain();
        let from = |start: Option<usize>, mdp: Mdp| {
            let count = mdp.state_count();
            Domain {
                initial: (0..count)
                    .map(|state| start.map_or(1.0 / count as f64, |start| f64::from(state == start)))
                    .collect(),
                mdp,
            }
        };
        let domain = match name {
            "grid" => grid(
                Grid::new(rows, columns)
                    .step_reward(-1.0)
                    .start((0, 0))
                    .terminal((rows.max(1) - 1, columns.max(1) - 1)),
            ),
            "map" => grid(Grid::from_map(
                self.map.as_deref().ok_or_else(|| Error::Usage("map needs --map FILE".to_owned()))?,
            )?),
            "four-rooms" => grid(domains::four_rooms(size.max(1))),
            "sutton-barto-3.5" => domains::sutton_barto_3_5(),
            "sutton-barto-4.1" => grid(domains::sutton_barto_4_1(size)),
            "two-minima" => grid(domains::two_minima(size, epsilon)),
            "many-minima" => grid(domains::many_minima(size)),
            "four-minima" => grid(domains::four_minima(size, epsilon)),
            "chain" => domains::chain(states, success),
            "river-swim" => domains::river_swim(states),
            "cake-world" => domains::cake_world(epsilon, discount),
            "two-circles" => domains::two_circles(),
            "two-state" => domains::two_state(),
            "imani" => domains::imani(),
            "inventory" => domains::inventory(states, actions, successors).map(|mdp| from(Some(0), mdp)),
            "invasive-species" => domains::invasive_species(states).map(|mdp| from(Some(states / 2), mdp)),
            "machine-replacement" => domains::machine_replacement(states).map(|mdp| from(Some(0), mdp)),
            "queue" => domains::queue(states).map(|mdp| from(Some(0), mdp)),
            "tandem" => domains::tandem(size).map(|mdp| from(Some(0), mdp)),
            "ring" => domains::ring(states).map(|mdp| from(Some(0), mdp)),
            "popular" => domains::popular(states, actions, successors, seed).map(|mdp| from(None, mdp)),
            "garnet" => domains::garnet(states, actions, successors, seed).map(|mdp| from(None, mdp)),
            "clusters" => {
                domains::clusters(states, actions, successors, (size, epsilon), seed).map(|mdp| from(None, mdp))
            }
            _ => domains::shop(),
        }?;
        let dataset = match name {
            "shop" => Dataset::labelled(
                domain.mdp,
                mdp_core::Labels::from_iter(domains::SHOP_PAGES),
                mdp_core::Labels::from_iter(domains::SHOP_OFFERS),
            ),
            _ => domain.mdp.into(),
        };
        Ok(Dataset { initial: Some(Initial { probabilities: domain.initial, episodes: None }), ..dataset })
    }
}
