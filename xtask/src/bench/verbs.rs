//! The verbs that have no peer, through the library: from the input file to a result in memory.

use std::{hint::black_box, path::Path};

use anyhow::bail;
use mdp_toolkit::{
    Criterion, Discount, Evaluate, Generate, Improve, Input, Occupancy, Plot, PolicyChoice, PolicySource, Settings,
    SuccessorQuery, eigenpairs, inspect, io, load, save_picture,
};

use super::workloads::Workload;

pub fn run(workload: &Workload, folder: &Path) -> anyhow::Result<()> {
    let (input, output) = (Input::Path(workload.input(folder)), folder.join("library"));
    let mut settings = Settings::default();
    settings.read.keep_rows = matches!(&workload.verb[..], "inspect" | "confidence" | "improve");
    settings.dead_ends = (workload.verb == "confidence").then_some(0.0);
    let (dataset, settings) = (|| load(std::slice::from_ref(&input), &settings.read), &settings);
    let (near, far, policy) = (Discount::new(0.95)?, Discount::new(0.99)?, PolicyChoice::from(PolicySource::Uniform));
    match &workload.verb[..] {
        "inspect" => keep(inspect(&dataset()?, settings)?),
        "confidence" => {
            let (criterion, policy) = (Criterion::Discounted(near), PolicyChoice::default());
            let request = Evaluate { criterion, policy, action_values: false, confidence: Some(0.95), robust: None };
            keep(request.run(&dataset()?, settings)?);
        }
        "improve" => keep(Improve { discount: near, confidence: 0.95 }.run(&dataset()?, settings)?),
        "convert" => keep(io::convert(&input, &settings.read, &output.with_extension("parquet"))?),
        "occupancy" => keep(Occupancy { criterion: Criterion::Discounted(far), policy }.run(&dataset()?, settings)?),
        "successor-row" | "successor" => {
            let from = (workload.verb == "successor-row").then(|| "0".to_owned());
            keep(SuccessorQuery { discount: far, policy, from, to: None }.run(&dataset()?, settings)?);
        }
        "eigen" => keep(eigenpairs(&dataset()?, settings, (far, &policy), 4)?),
        "plot" => {
            let (criterion, policy) = (Some(Criterion::Discounted(far)), PolicyChoice::default());
            let request = Plot { kind: None, criterion, policy, optimal: true, from: None, columns: None };
            save_picture(&request.run(&dataset()?, settings)?.0, &output.with_extension("png"))?;
        }
        "generate" => {
            keep(Generate { name: "garnet".to_owned(), states: Some(workload.states), ..Generate::default() }.run()?)
        }
        verb => bail!("there is no verb {verb}"),
    }
    Ok(())
}

fn keep<T>(result: T) {
    black_box(result);
}
