//! Every format gives back what was put in.

use std::{path::Path, sync::Arc};

use mdp_core::Policy;
use mdp_io::*;
use proptest::{prelude::*, test_runner::RngSeed};

const TABLES: [&str; 5] = ["t.csv", "t.tsv", "t.csv.gz", "t.tsv.zst", "t.parquet"];

fn read(path: &Path) -> Dataset {
    load(&[Input::Path(path.to_owned())], &ReadOptions::default()).unwrap()
}

fn any_log() -> impl Strategy<Value = Input> {
    let label = prop_oneof!["-?[1-3]", "[1-9]{19}", "[a=@'\"é-][a,;\t\n\x1b\\\\\" ]{0,20}[a東]"];
    let number = prop_oneof![Just(1.0), 1e-9..1e9];
    let row = (0..4u32, 0..2u32, 0..5u32, number.clone(), number, any::<(bool, bool)>(), 0..3i64);
    (prop::collection::vec(label, 5), prop::collection::vec(row, 1..30)).prop_map(|(labels, rows)| {
        let labels = Arc::new(labels.into_iter().collect());
        let table = Table::default()
            .with("state", Column::Labels(rows.iter().map(|row| row.0).collect(), Arc::clone(&labels)))
            .with("action", Column::Labels(rows.iter().map(|row| row.1).collect(), Arc::clone(&labels)))
            .with("next_state", Column::Labels(rows.iter().map(|row| row.2).collect(), labels))
            .with("reward", Column::Numbers(rows.iter().map(|row| row.3 - 5.0).collect()))
            .with("weight", Column::Numbers(rows.iter().map(|row| row.4).collect()))
            .with("terminated", Column::Flags(rows.iter().map(|row| row.5.0).collect()))
            .with("truncated", Column::Flags(rows.iter().map(|row| row.5.1).collect()))
            .with("episode", Column::Integers(rows.iter().map(|row| row.6).collect()));
        Input::Table("log".to_owned(), Arc::new(table))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn logs_and_models(log in any_log()) {
        let (folder, options) = (tempfile::tempdir().unwrap(), ReadOptions::default());
        let dataset = load(std::slice::from_ref(&log), &options).unwrap();
        for path in TABLES.map(|name| folder.path().join(name)) {
            convert(&log, &options, &path).unwrap();
            prop_assert_eq!(&read(&path), &dataset);
            dataset.save(&path).unwrap();
            prop_assert_eq!(read(&path), Dataset { counts: None, initial: None, ..dataset.clone() });
        }
        let path = folder.path().join("t.npz");
        dataset.save(&path).unwrap();
        prop_assert_eq!(&read(&path), &dataset);
        let Input::Table(_, table) = &log else { unreachable!() };
        save_table(table, &path).unwrap();
        prop_assert_eq!(&read(&path), &dataset);

        if dataset.dead_ends.is_empty() {
            save_dense(&dataset, &path).unwrap();
            let dense = read(&path);
            prop_assert_eq!(&dense.mdp.rewards()[..dataset.mdp.pair_count()], dataset.mdp.rewards());
            let policy: Policy = read_policy(&Input::Path(path), &dataset, &options).unwrap().policies.remove(0);
            prop_assert_eq!(policy.pair_probabilities(&dataset.mdp), dataset.logged_policy().unwrap().pair_probabilities(&dataset.mdp));
        }
    }
}

#[test]
fn a_long_file_is_cut_between_rows() {
    let rows = (0..60_000).map(|row| format!("\"s{}\",\"a,\n\"\"{}\",{}.25\r\n", row % 7, row % 3, row % 5));
    let text = rows.fold("state,next_state,reward\r\n".to_owned(), |text, row| text + &row);
    let dataset = load(&[Input::text("log", &text)], &ReadOptions::default()).unwrap();
    assert_eq!((dataset.states.len(), dataset.weights.unwrap().iter().sum::<f64>()), (10, 60_000.0));
    let refusal = load(&[Input::text("log", text + "a,b,c\r\n")], &ReadOptions::default()).unwrap_err();
    assert_eq!(refusal.place, Some(Place::Line(120_002)));
}

#[test]
fn outcomes_survive() {
    let text = "state,action,outcome,next_state,probability,reward\na,x,dry,a,1,2\na,x,wet,b,1,6\na,y,wet,a,1,0\n";
    let dataset = load(&[Input::text("model", text)], &ReadOptions::default()).unwrap();
    assert_eq!(dataset.mdp.rewards(), [4.0, 0.0]);
    assert_eq!(Dataset::from_bytes(&dataset.to_bytes().unwrap()).unwrap(), dataset);
    assert_eq!(
        load(&[Input::Table(String::new(), dataset.to_table().into())], &ReadOptions::default()).unwrap(),
        dataset
    );
}
