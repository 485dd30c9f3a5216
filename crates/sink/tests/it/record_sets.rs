use std::collections::BTreeSet;

use bricksink_sink::RecordSet;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn sets() -> impl Strategy<Value = (RecordSet, BTreeSet<u64>)> {
    prop::collection::vec((0..60u64, 0..6u64), 0..12).prop_map(|ranges| {
        let (mut set, mut model) = (RecordSet::default(), BTreeSet::new());
        for (start, length) in ranges {
            set.insert_range(start..start + length);
            model.extend(start..start + length);
        }
        (set, model)
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn behaves_as_a_set((a, model_a) in sets(), (b, model_b) in sets(), start in 0..70u64, length in 0..5u64) {
        prop_assert_eq!(a.iter().collect::<Vec<_>>(), model_a.iter().copied().collect::<Vec<_>>());
        prop_assert_eq!(a.len(), model_a.len() as u64);
        prop_assert_eq!(a.contains(start), model_a.contains(&start));
        prop_assert_eq!(a.touches(start..start + length), model_a.range(start..start + length).next().is_some());
        prop_assert_eq!(a.without(&b), model_a.difference(&model_b).copied().collect::<RecordSet>());
    }
}
