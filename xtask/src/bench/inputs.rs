//! Makes each workload's input file, once.

use std::{fs::File, path::Path, sync::Arc};

use anyhow::bail;
use mdp_core::{Branch, Labels, Mdp, MdpBuilder, Policy};
use mdp_io::{Column, Dataset, Table, save_table};
use mdp_sim::{Grid, Simulation, domains};
use mdp_toolkit::{PolicySource, Settings, Simulate};
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    file::properties::WriterProperties,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{
    shapes,
    workloads::{Job, Workload},
};

const SEED: u64 = 1;

pub fn prepare(workload: &Workload, folder: &Path) -> anyhow::Result<()> {
    let path = workload.input(folder);
    if path.exists() {
        return Ok(());
    } else if workload.extension == "parquet" {
        // As pyarrow writes it by default: dictionaries, Snappy, and row groups of 2²⁰.
        let batch = log(workload)?.to_batch(true)?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let mut writer = ArrowWriter::try_new_with_options(File::create(path)?, batch.schema(), options)?;
        writer.write(&batch)?;
        return Ok(writer.close().map(drop)?);
    } else if workload.shape == "episodes" {
        let dataset = Dataset::from(domains::popular(workload.states, 5, 10, SEED)?);
        let simulate = Simulate {
            policy: PolicySource::Uniform.into(),
            episodes: workload.rows as u32 / 100,
            steps: 100,
            seed: SEED,
        };
        return Ok(save_table(&simulate.run_in_memory(&dataset, &Settings::default())?.table, &path)?);
    } else if workload.job == Job::Estimate {
        return Ok(save_table(&log(workload)?, &path)?);
    }
    let mdp = model(&workload.shape, workload.states)?;
    Ok(Dataset::from(if workload.is_shuffled { domains::shuffled(&mdp, SEED)?.0 } else { mdp }).save(&path)?)
}

fn model(shape: &str, states: usize) -> anyhow::Result<Mdp> {
    let side = states.isqrt();
    Ok(match shape {
        "full" => domains::garnet(states, 2, states, SEED)?,
        "persistent" => shapes::persistent(states)?,
        "garnet" => domains::garnet(states, 5, 10, SEED)?,
        "grid" => Grid::new(side, side).success(0.8).step_reward(-1.0).terminal((side - 1, side - 1)).build()?,
        "corridor" => Grid::new(1, states).success(0.8).step_reward(-1.0).terminal((0, states - 1)).build()?,
        "tandem" => domains::tandem((states as f64).cbrt().round() as usize)?,
        "ring" => domains::ring(states)?,
        "maze" => domains::four_rooms(side / 2 - 1).step_reward(-1.0).build()?,
        "sure-moves" => domains::garnet(states, 4, 1, SEED)?,
        "popular" => domains::popular(states, 4, 8, SEED)?,
        "long-rows" => domains::garnet(states, 3, 300, SEED)?,
        "many-actions" => domains::garnet(states, 300, 4, SEED)?,
        "islands" => domains::clusters(states, 3, 3, (8, 0.0), SEED)?,
        "replacement" => domains::machine_replacement(states)?,
        "species" => domains::invasive_species(states)?,
        "river" => domains::river_swim(states)?.mdp,
        "exits" => domains::many_minima(side).success(0.7).build()?,
        "estimated" => thinly_estimated(states)?,
        "gambler" => shapes::gambler(states)?,
        "mountain-car" => shapes::mountain_car(side)?,
        "sysadmin" => shapes::sysadmin(states.ilog2() as usize)?,
        "taxi" => shapes::taxi((states / 20).isqrt())?,
        "savings" => shapes::savings(states / 7)?,
        "car-rental" => shapes::car_rental(side)?,
        "racetrack" => shapes::racetrack((states * 4 / 75).isqrt())?,
        "hanoi" => shapes::hanoi(states.ilog(3))?,
        "option" => shapes::option((2 * states).isqrt())?,
        "bandit" => shapes::bandit(((24 * states) as f64).powf(0.25) as usize - 2)?,
        "pendulum" => shapes::pendulum(side)?,
        "reservoir" => shapes::reservoir(states / (52 * 5))?,
        "perishable" => shapes::perishable(side.isqrt())?,
        "puzzle" => shapes::puzzle()?,
        "freshness" => shapes::freshness((states as f64).cbrt().round() as usize)?,
        "recommender" => shapes::recommender(states)?,
        "pig" => shapes::pig((2 * states).isqrt())?,
        "admission" => shapes::admission(((48 * states) as f64).cbrt() as usize - 3)?,
        "pricing" => shapes::pricing((states * 4 / 7).isqrt())?,
        "fishery" => shapes::fishery(states)?,
        "sailing" => shapes::sailing((states / 8).isqrt())?,
        "falling-blocks" => shapes::falling_blocks()?,
        "conversions" => rarely_paid(states)?,
        "huge" => domains::garnet(states, 5, 20, SEED)?,
        "queue" => domains::queue(states)?,
        "inventory" => domains::inventory(states, 20, 40)?,
        "clusters" => domains::clusters(states, 5, 10, (500, 1e-3), SEED)?,
        _ => bail!("there is no shape {shape}"),
    })
}

/// What a click log gives: a few states with many actions and successors, and most with one or two.
fn thinly_estimated(states: usize) -> anyhow::Result<Mdp> {
    let mdp = domains::popular(states, 6, 30, SEED)?;
    let (policy, mut builder) = (Policy::uniform(&mdp), MdpBuilder::new());
    let log = Simulation::new(&mdp, &policy, None)?.run(0..states as u32 / 4, 50, SEED);
    for sample in log.samples() {
        let branch = Branch { next: sample.next, probability: 1.0, reward: sample.reward };
        builder.transition(sample.state as usize, sample.action as usize).add(branch);
    }
    // The peers need an action in every state, so each may also go home.
    (0..states).for_each(|state| _ = builder.add_row(state, 6, 0, 1.0, 0.0));
    Ok(builder.build_normalized()?)
}

/// Visitors keep to one section of a site for long, and one page in a thousand pays.
fn rarely_paid(states: usize) -> anyhow::Result<Mdp> {
    let (mdp, mut builder) = (domains::clusters(states, 4, 6, (300, 1e-2), SEED)?, MdpBuilder::new());
    for (state, pair) in mdp.all_pairs() {
        let (transition, reward) =
            (builder.transition(state, mdp.actions()[pair] as usize), f64::from(state % 1_000 == 0));
        mdp.branches(pair).for_each(|branch| _ = transition.add(Branch { reward, ..branch }));
    }
    Ok(builder.build()?)
}

/// Transitions of a Garnet model in random order, with noisy rewards of three decimals.
fn log(workload: &Workload) -> anyhow::Result<Table> {
    let (mdp, mut random) = (model("garnet", workload.states)?, ChaCha8Rng::seed_from_u64(SEED));
    let mut columns: (Vec<u32>, Vec<u32>, Vec<u32>, Vec<f64>) = Default::default();
    columns.extend((0..workload.rows).map(|_| {
        let state = random.random_range(0..mdp.state_count());
        let pair = random.random_range(mdp.pairs(state));
        let (successors, noise) = (mdp.moves().row(pair).columns, random.random::<f64>());
        let reward = (1e3 * (mdp.rewards()[pair] + noise)).round() / 1e3;
        (state as u32, mdp.actions()[pair], successors[random.random_range(0..successors.len())], reward)
    }));
    let labels = |prefix: &str, count: usize| -> Arc<Labels> {
        let prefix = if workload.shape == "texts" { prefix } else { "" };
        Arc::new((0..count).map(|number| format!("{prefix}{number}")).collect())
    };
    let states = labels("page_", mdp.state_count());
    Ok(Table::default()
        .with("state", Column::Labels(columns.0, states.clone()))
        .with("action", Column::Labels(columns.1, labels("offer_", mdp.action_count())))
        .with("next_state", Column::Labels(columns.2, states))
        .with("reward", Column::Numbers(columns.3)))
}
