//! The kernels that the jobs spend their time in. Run them with `cargo bench -p mdp-benches`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mdp_analytic::{Chain, Dense, Options, Side, Sparse, Successor, System};
use mdp_core::{Discount, Policy, Sample};
use mdp_io::{Input, ReadOptions, load};
use mdp_sampled::{DiscreteSamples, SampledMdp};
use mdp_sim::{Grid, domains};

const SAMPLES: u32 = 1_000_000;

fn sample(index: u32, states: u32) -> Sample {
    let noise = index.wrapping_mul(0x9E37_79B1) >> 4;
    Sample::new(noise % states, index % 5, (noise % states + noise / states % 10) % states, f64::from(index % 8) / 8.0)
}

fn estimation(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("estimation");
    group.throughput(Throughput::Elements(SAMPLES.into())).sample_size(20);
    for states in [1_000, 100_000] {
        let samples: DiscreteSamples = (0..SAMPLES).map(|index| sample(index, states)).collect();
        group.bench_function(format!("add_samples/{states}"), |bencher| {
            bencher.iter(|| SampledMdp::new().add_samples(&samples))
        });
    }
    let row = |sample: Sample| {
        format!("{},{},{},{}\n", sample.state, sample.action, sample.next.state().unwrap(), sample.reward)
    };
    let rows: String = (0..SAMPLES).map(|index| row(sample(index, 1_000))).collect();
    let log = [Input::text("log", "state,action,next_state,reward\n".to_owned() + &rows)];
    group.bench_function("csv", |bencher| bencher.iter(|| load(&log, &ReadOptions::default()).unwrap()));
}

fn evaluation(criterion: &mut Criterion) {
    let (discount, options) = (Discount::new(0.99).unwrap(), Options::default());
    let mut group = criterion.benchmark_group("evaluation");
    group.sample_size(20);
    let grid = Grid::new(200, 200).success(0.8).step_reward(-1.0).terminal((0, 0)).build().unwrap();
    for (name, mdp) in [("garnet", domains::garnet(40_000, 5, 10, 1).unwrap()), ("grid", grid)] {
        let policy = Policy::uniform(&mdp);
        group.bench_function(format!("chain/{name}"), |bencher| bencher.iter(|| Chain::new(&mdp, &policy).unwrap()));
        let chain = Chain::new(&mdp, &policy).unwrap();
        let (system, mut product) = (System::new(&chain, discount), vec![0.0; mdp.state_count()]);
        group.bench_function(format!("product/{name}"), |bencher| {
            bencher.iter(|| system.multiply(Side::Direct, chain.rewards(), &mut product))
        });
        group.bench_function(format!("values/{name}"), |bencher| {
            bencher.iter(|| Successor::new(&chain, discount, &Sparse, &options).values().unwrap())
        });
    }
    let mdp = domains::garnet(500, 1, 500, 1).unwrap();
    let chain = Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap();
    let dense = || Successor::new(&chain, discount, &Dense, &options);
    group.bench_function("values/dense", |bencher| bencher.iter(|| dense().values().unwrap()));
    group.bench_function("inverse/dense", |bencher| bencher.iter(|| dense().unproven_matrix().unwrap()));
}

criterion_group!(kernels, estimation, evaluation);
criterion_main!(kernels);
