//! The fast loops against plain ones.

use mdp_core::{Mdp, MdpBuilder, SparseRows, cpu::Sorter};
use proptest::{prelude::*, test_runner::RngSeed};

const COLUMNS: u32 = 800;

/// Stretches of rows: how many, their least length, and by how much that varies.
fn any_matrix() -> impl Strategy<Value = SparseRows> {
    let stretch = (1..70_u32, prop_oneof![0..14_u32, 0..150_u32], prop_oneof![Just(1_u32), 1..16_u32]);
    prop::collection::vec(stretch, 1..8).prop_map(|stretches| {
        let mut rows = SparseRows::new();
        for (count, least, spread) in stretches {
            for row in 0..count {
                // Now and then a long row among short ones.
                let extra = if spread % 3 == 2 && row % 13 == 5 { 9 + row } else { 0 };
                let (length, stride) = (least + row * row % spread + extra, 1 + row % 2);
                let value = |entry: u32| f64::from(entry * 31 + row).sin();
                rows.push_row((0..length).map(|entry| (row + entry * stride, value(entry))));
            }
        }
        rows
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn many_rows_give_what_each_gives(rows in any_matrix(), skipped in 0..5_usize) {
        let mut vector: Vec<f64> = (0..COLUMNS).map(|column| f64::from(column).cos()).collect();
        // It must spoil no row but its own.
        vector[40] = f64::INFINITY;
        let first = skipped.min(rows.row_count());
        let mut products = vec![f64::NAN; rows.row_count() - first];
        rows.multiply(first, &vector, &mut products);
        for (row, product) in rows.rows(first..rows.row_count()).zip(products) {
            let plain: f64 = row.iter().map(|(column, value)| value * vector[column]).sum();
            if plain.is_finite() {
                prop_assert_eq!(product, row.dot(&vector));
                prop_assert!((product - plain).abs() < 1e-12);
            } else {
                prop_assert!(!product.is_finite());
            }
        }
    }

    #[test]
    fn renumbered_rows_keep_their_entries_in_order(rows in any_matrix()) {
        let places: Vec<u32> = (0..COLUMNS).map(|column| column * 77 % COLUMNS).collect();
        let backwards: Vec<u32> = (0..rows.row_count() as u32).rev().collect();
        let renumbered = SparseRows::renumbered(&backwards, &places, |row| rows.row(row));
        for (new, &old) in backwards.iter().enumerate() {
            let mut expected: Vec<_> = rows.row(old as usize).iter().map(|(column, value)| (places[column] as usize, value)).collect();
            expected.sort_by_key(|entry| entry.0);
            prop_assert_eq!(renumbered.row(new).iter().collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn one_sorter_orders_list_after_list(
        lists in prop::collection::vec(prop::collection::vec(-3000..3000_i64, 0..160), 1..6),
    ) {
        let mut sorter = Sorter::default();
        for keys in lists {
            let mut expected: Vec<u32> = (0..keys.len() as u32).collect();
            expected.sort_by_key(|&position| keys[position as usize]);
            prop_assert_eq!(sorter.order(keys.iter().copied()), expected);
        }
    }
}

/// Several blocks of states with from none to eleven actions, whose rows are empty, short or long, and may end.
#[test]
fn a_renumbered_model_keeps_every_pair() {
    let (count, mut builder) = (5_003, MdpBuilder::new());
    for (state, action) in (0..count).flat_map(|state| (0..state % 12).map(move |action| (state, action))) {
        let (length, row) = ((state + action) % 5 * (1 + state % 7 / 6 * 8), builder.transition(state, 2 * action));
        for entry in 0..length {
            row.add_sample((state * 3 + entry * entry) % count, 1.0 + entry as f64, ((state + entry) as f64).sin());
        }
        if length < 2 {
            row.add_terminated(1.0, action as f64);
        }
    }
    let mdp = builder.build_normalized().unwrap();
    let (order, mut places) = (Vec::from_iter((0..count).map(|place| (place * 77 % count) as u32)), vec![0; count]);
    (0..).zip(&order).for_each(|(place, &state)| places[state as usize] = place);
    let renumbered = mdp.renumbered(&order, &places);
    for (place, &state) in order.iter().enumerate() {
        assert_eq!(renumbered.pairs(place).len(), mdp.pairs(state as usize).len());
        for (new, old) in renumbered.pairs(place).zip(mdp.pairs(state as usize)) {
            let amounts = |mdp: &Mdp, pair: usize| {
                (mdp.actions()[pair], mdp.rewards()[pair], mdp.reward_magnitudes()[pair], mdp.terminated_mass(pair))
            };
            assert_eq!(amounts(&renumbered, new), amounts(&mdp, old));
            let mut moves = Vec::from_iter(mdp.moves().row(old).iter().map(|(next, p)| (places[next] as usize, p)));
            moves.sort_by_key(|entry| entry.0);
            assert!(renumbered.moves().row(new).iter().eq(moves));
        }
    }
}
