//! Compares what was seen with what a table has.

use bricksink_schema::{DataType, Field};
use foldhash::HashSet;

use super::Addition;
use super::members::{Group, Members};
use super::shape::Shape;
use crate::decode::fold_name;
use crate::mapping::same_name;
use crate::{DecodeOptions, Error, ErrorKind, FieldPath, Result};

pub(super) fn find(
    record: &Shape,
    table: &[Field],
    options: &DecodeOptions,
) -> Result<Vec<Addition>> {
    let mapping = &options.mapping;
    let marker = options.changes.as_ref().and_then(|changes| changes.delete_when.as_ref());
    let sources = mapping.columns.values().chain(marker.map(|marker| &marker.field));
    let sources: Vec<_> = sources.map(FieldPath::steps).collect();
    let names = table.iter().map(Field::name).chain(mapping.skip.iter().map(String::as_str));
    let mut taken: HashSet<_> = names.map(fold_name).collect();
    let mut additions = Vec::new();

    for group in record.members().map(Members::groups).unwrap_or_default() {
        let is_mapped =
            |name: &str, shape: &Shape| is_used_up(name, shape, &sources, group.clashes);
        let mut left = Group { spellings: group.spellings.clone(), clashes: group.clashes };
        left.spellings.retain(|member| !is_mapped(&member.name, &member.shape));
        // A mapped column stands where its field did.
        for (column, path) in &mapping.columns {
            let is_from_here = same_name(&path.steps()[0], &group.name());
            if is_from_here && taken.insert(fold_name(column)) {
                additions.push(new_column(column, &shape_at(record, path)));
            }
        }
        if left.spellings.is_empty() || taken.contains(&fold_name(&left.name())) {
            continue;
        }
        if let [first, second, ..] = left.spellings[..]
            && left.clashes
        {
            return Err(clash(&first.name, &second.name));
        }
        if mapping.source(&left.name()).is_none() {
            taken.insert(fold_name(&left.name()));
            additions.push(new_column(&left.name(), &left.shape()));
        }
    }
    for (column, path) in &mapping.columns {
        if taken.insert(fold_name(column)) {
            additions.push(new_column(column, &shape_at(record, path)));
        }
    }
    for column in table.iter().filter(|column| !mapping.skips(column.name())) {
        if matches!(
            column.data_type(),
            DataType::Struct(_) | DataType::Array { .. } | DataType::Map { .. }
        ) {
            let own = FieldPath::field(column.name());
            let shape = shape_at(record, mapping.source(column.name()).unwrap_or(&own));
            inside(&shape, column.data_type(), &[column.name().to_owned()], &mut additions);
        }
    }
    Ok(additions)
}

fn new_column(name: &str, shape: &Shape) -> Addition {
    Addition { parent: Vec::new(), field: Field::new(name, shape.data_type()) }
}

/// Whether `sources` take this field whole, or every field inside it.
fn is_used_up(name: &str, shape: &Shape, sources: &[&[String]], must_be_exact: bool) -> bool {
    let is_name = |step: &str| step == name || (!must_be_exact && same_name(step, name));
    if sources.iter().any(|steps| is_name(&steps.join("."))) {
        return true;
    }
    let deeper = sources.iter().filter(|steps| steps.len() > 1 && is_name(&steps[0]));
    let deeper: Vec<_> = deeper.map(|steps| &steps[1..]).collect();
    let is_inner_used = |group: &Group<'_>| {
        let mut spellings = group.spellings.iter();
        spellings.all(|member| is_used_up(&member.name, &member.shape, &deeper, group.clashes))
    };
    !deeper.is_empty()
        && shape.members().map_or(shape.kinds == 0, |it| it.groups().iter().all(is_inner_used))
}

/// Below text or an object with too many keys nothing is known, which gives STRING.
fn shape_at(record: &Shape, path: &FieldPath) -> Shape {
    let member = |shape: &Shape, name: &str| shape.members()?.get(name);
    let (first, rest) = (member(record, &path.steps()[0]), &path.steps()[1..]);
    let nested = first.and_then(|it| rest.iter().try_fold(it, |shape, step| member(&shape, step)));
    let flat = member(record, &path.steps().join("."));
    Shape::union(nested.iter().chain(&flat))
}

fn inside(shape: &Shape, data_type: &DataType, path: &[String], additions: &mut Vec<Addition>) {
    let below = |step: &str| [path, &[step.to_owned()]].concat();
    match data_type {
        DataType::Array { element, .. } => {
            if let Some(elements) = shape.elements() {
                inside(elements, element, &below("element"), additions);
            }
        }
        DataType::Map { value, .. } => {
            inside(&shape.map_values(), value, &below("value"), additions)
        }
        DataType::Struct(fields) => {
            for group in shape.members().map(Members::groups).unwrap_or_default() {
                let (name, shape) = (group.name(), group.shape());
                match fields.iter().find(|field| same_name(field.name(), &name)) {
                    Some(field) => {
                        inside(&shape, field.data_type(), &below(field.name()), additions)
                    }
                    None => additions
                        .push(Addition { parent: path.to_vec(), ..new_column(&name, &shape) }),
                }
            }
        }
        _ => {}
    }
}

fn clash(first: &str, second: &str) -> Error {
    let message = format_args!(
        "a record has the fields {first:?} and {second:?}, which a table cannot tell apart; map \
         one of them to a column of another name"
    );
    Error::new(ErrorKind::NameClash, message)
}
