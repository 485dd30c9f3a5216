use bricksink_schema::{DataType, Field, Fill, Schema};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn scalar() -> impl Strategy<Value = DataType> {
    use DataType as T;
    let numbers = [T::TinyInt, T::SmallInt, T::Int, T::BigInt, T::Float, T::Double];
    let others = [T::Boolean, T::String, T::Binary, T::Date, T::Timestamp, T::TimestampNtz];
    prop_oneof![
        4 => select([numbers, others].concat()),
        1 => any::<u32>().prop_flat_map(|length| select(vec![T::Char(length), T::Varchar(length)])),
        1 => (1..=38_u8, 0..=38_u8)
            .prop_map(|(precision, scale)| T::Decimal { precision, scale: scale.min(precision) }),
    ]
}

fn fields(data_type: impl Strategy<Value = DataType>) -> impl Strategy<Value = Vec<Field>> {
    let name = "[a-z_]{1,4}|[a-z0-9 `'\",:<>()é\n-]{1,6}|primary|constraint|create|not|array";
    let comment = prop::option::of("[a\\\\'\"${}%_,>\n-]{0,8}");
    prop::collection::btree_map(name, (data_type, any::<bool>(), comment), 1..4).prop_map(
        |fields| {
            let field = |(name, (data_type, nullable, comment))| {
                Field::new(name, data_type).with_nullable(nullable).with_comment(comment)
            };
            fields.into_iter().map(field).collect()
        },
    )
}

fn schema() -> impl Strategy<Value = Schema> {
    let leaf = prop_oneof![8 => scalar(), 1 => Just(DataType::Variant)];
    let data_type = leaf.prop_recursive(4, 16, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(DataType::array),
            (scalar(), inner.clone()).prop_map(|(key, value)| DataType::map(key, value)),
            fields(inner).prop_map(DataType::Struct),
        ]
    });
    let expression = || select(vec!["1", "'a, NOT NULL'", "f(`x)`, 2) + 1"]).prop_map(String::from);
    let fill = prop::option::of(prop_oneof![
        expression().prop_map(Fill::Default),
        expression().prop_map(Fill::Generated),
        any::<(i64, i64, bool)>().prop_map(|(start, step, accepts_values)| Fill::Identity {
            start,
            step,
            accepts_values
        }),
    ]);
    (fields(data_type), fill).prop_map(|(mut fields, fill)| {
        fields[0] = fields[0].clone().with_fill(fill);
        Schema::new(fields).unwrap()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn ddl_and_the_stored_form_read_back(schema in schema()) {
        prop_assert_eq!(&Schema::from_ddl(&schema.to_ddl()).unwrap(), &schema);
        let stored = serde_json::to_string(&schema).unwrap();
        prop_assert_eq!(&serde_json::from_str::<Schema>(&stored).unwrap(), &schema);
        prop_assert!(schema.diff(&schema).is_empty());
    }

    #[test]
    fn damaged_ddl_is_refused_or_means_what_it_prints(
        schema in schema(),
        at in any::<prop::sample::Index>(),
        damage in "[`'\"()<>,:\\\\ é]?",
    ) {
        let mut chars: Vec<_> = schema.to_ddl().chars().collect();
        let at = at.index(chars.len());
        chars.splice(at..=at, damage.chars());
        if let Ok(read) = Schema::from_ddl(&String::from_iter(chars)) {
            prop_assert_eq!(Schema::from_ddl(&read.to_ddl()).unwrap(), read);
        }
    }
}
