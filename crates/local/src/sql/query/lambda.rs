//! Functions that take a lambda, such as `transform(items, x -> x + 1)`.

use std::ops::ControlFlow;

use arrow::compute::take;
use sqlparser::ast::{Expr, Ident, LambdaFunction, visit_expressions_mut};

use super::planner::{Context, Scope};
use super::routine::{Routine, mismatch};
use crate::data::{Column, Rows, Type, Value};
use crate::failure::{Result, fail};

const NAMES: [&str; 7] =
    ["transform", "filter", "exists", "forall", "transform_keys", "transform_values", "map_filter"];

struct Lambda {
    function: String,
    parameters: Vec<String>,
    body: Expr,
    context: Context,
}

/// Makes a routine of a call whose lambda is already translated. It takes the collection, then
/// the returned expressions, which are the outer columns that the lambda uses.
pub(super) fn routine(
    function: &str,
    lambda: LambdaFunction,
    context: &Context,
) -> Result<(Routine, Vec<Expr>)> {
    if !NAMES.contains(&function) {
        fail!("INVALID_LAMBDA_FUNCTION_CALL", "`{function}` does not take a lambda here.");
    }
    let parameters: Vec<_> = lambda.params.iter().map(|it| it.name.value.to_lowercase()).collect();
    let mut body = *lambda.body;
    let mut captured = Vec::new();
    let _ = visit_expressions_mut(&mut body, |expression| {
        let root = match &*expression {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(path) => path.first(),
            _ => None,
        };
        if root.is_some_and(|root| !parameters.contains(&root.value)) {
            let stand_in = Expr::Identifier(Ident::with_quote('`', outer_name(captured.len())));
            captured.push(std::mem::replace(expression, stand_in));
        }
        ControlFlow::<()>::Continue(())
    });
    let name = format!("{function} {parameters:?} {body}");
    let lambda =
        Lambda { function: function.to_owned(), parameters, body, context: context.clone() };
    Ok((Routine::new(name, move |arguments, _| lambda.apply(arguments)), captured))
}

fn outer_name(index: usize) -> String {
    format!("outer {index}")
}

impl Lambda {
    fn apply(&self, arguments: &[Column]) -> Result<Column> {
        let on_maps = self.function.contains('_');
        let (first, second) = match (&arguments[0].data_type, self.parameters.len()) {
            (Type::Map(key, value), 2) if on_maps => (&**key, &**value),
            (Type::Array(element), 1 | 2) if !on_maps => (&**element, &Type::Int),
            _ => return Err(mismatch(&self.function, &arguments[..1])),
        };
        // Each collection as pairs: element and index, or key and value.
        let groups: Vec<Option<Vec<(Value, Value)>>> = (arguments[0].values())
            .map(|collection| match collection {
                Value::List(items) => {
                    Some(items.into_iter().zip((0..).map(Value::Integer)).collect())
                }
                Value::Map(entries) => Some(entries),
                _ => None,
            })
            .collect();
        let results = self.evaluate(&groups, [first, second], &arguments[1..])?;
        let boxed = |inner: &Type| Box::new(inner.clone());
        let result_type = match self.function.as_str() {
            "transform" => Type::Array(boxed(&results.data_type)),
            "transform_keys" => Type::Map(boxed(&results.data_type), boxed(second)),
            "transform_values" => Type::Map(boxed(first), boxed(&results.data_type)),
            "filter" | "map_filter" => results.holds().map(|_| arguments[0].data_type.clone())?,
            _ => results.holds().map(|_| Type::Boolean)?,
        };
        let mut results = results.values();
        let values = groups.into_iter().map(|group| {
            group.map_or(Value::Null, |pairs| {
                self.combine(pairs.into_iter().zip(results.by_ref()).collect())
            })
        });
        Column::from_values(values.collect(), &result_type)
    }

    /// Runs the body once, on the pairs of all rows.
    fn evaluate(
        &self,
        groups: &[Option<Vec<(Value, Value)>>],
        types: [&Type; 2],
        outer: &[Column],
    ) -> Result<Column> {
        let (firsts, seconds): (Vec<_>, Vec<_>) =
            groups.iter().flatten().flatten().cloned().unzip();
        let mut rows = Rows { count: firsts.len(), ..Rows::default() };
        for ((name, values), data_type) in self.parameters.iter().zip([firsts, seconds]).zip(types)
        {
            rows.push(name, Column::from_values(values, data_type)?);
        }
        let owners = groups
            .iter()
            .zip(0..)
            .flat_map(|(group, row)| group.iter().flatten().map(move |_| row));
        let owners = arrow::array::UInt64Array::from_iter_values(owners);
        for (index, column) in outer.iter().enumerate() {
            rows.push(
                &outer_name(index),
                Column::from_arrow(&take(&column.array, &owners, None)?)?,
            );
        }
        self.context.evaluate(self.body.clone(), &Scope::new(&rows)?)
    }

    fn combine(&self, pairs: Vec<((Value, Value), Value)>) -> Value {
        let any = |wanted: Value| pairs.iter().any(|(_, result)| *result == wanted);
        let decisive = self.function == "exists";
        let (decided, unknown) = (any(Value::Boolean(decisive)), any(Value::Null));
        let pairs = pairs.into_iter();
        let kept = |(pair, result)| (result == Value::Boolean(true)).then_some(pair);
        match self.function.as_str() {
            "transform" => Value::List(pairs.map(|(_, result)| result).collect()),
            "filter" => Value::List(pairs.filter_map(kept).map(|(item, _)| item).collect()),
            "map_filter" => Value::Map(pairs.filter_map(kept).collect()),
            "transform_keys" => Value::Map(pairs.map(|((_, value), key)| (key, value)).collect()),
            "transform_values" => Value::Map(pairs.map(|((key, _), value)| (key, value)).collect()),
            _ if unknown && !decided => Value::Null,
            _ => Value::Boolean(decided == decisive),
        }
    }
}
