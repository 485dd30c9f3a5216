//! Operators whose meaning in Spark depends on the types of their operands.

use arrow::datatypes::Field as ArrowField;
use datafusion::common::{Column, DFSchema, Result as PlanResult, TableReference};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable};
use sqlparser::ast::BinaryOperator::{
    self, Divide, Eq, Gt, GtEq, Lt, LtEq, Minus, Multiply, NotEq, Plus, Spaceship,
};

use super::functions::{self, wider};
use super::routine::Routine;
use crate::data::cast::Cast;
use crate::data::{Origin, Type, Value};
use crate::failure::{fail, failure};

#[derive(Debug)]
pub(super) struct SparkOperators;

impl ExprPlanner for SparkOperators {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> PlanResult<PlannerResult<RawBinaryExpr>> {
        let type_of =
            |side: &Expr| Type::from_arrow(&side.get_type(schema).ok()?, Origin::Query).ok();
        let (Some(left_type), Some(right_type)) = (type_of(&raw.left), type_of(&raw.right)) else {
            return Ok(PlannerResult::Original(raw));
        };
        let RawBinaryExpr { op, left, right } = raw;
        let common = wider(&left_type, &right_type);
        let both = |test: fn(&Type) -> bool| test(&left_type) && test(&right_type);
        let widen = |side: Expr, from: &Type, to: &Type| {
            if from == to {
                side
            } else {
                functions::cast(Cast::Explicit, to.clone()).call(vec![side])
            }
        };
        let (left, right) = match op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship => {
                if common.contains(&|inner| matches!(inner, Type::Variant | Type::Map(..))) {
                    fail!("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "{common} is not comparable.");
                }
                (widen(left, &left_type, &common), widen(right, &right_type, &common))
            }
            Divide if both(Type::is_numeric) && !matches!(common, Type::Decimal(..)) => {
                let left = widen(left, &left_type, &Type::Double);
                let right = widen(right, &right_type, &Type::Double);
                return Ok(PlannerResult::Planned(divide().call(vec![left, right])));
            }
            Plus | Minus | Multiply if both(|side| side.integer_range().is_some()) => {
                return Ok(PlannerResult::Planned(checked(op, common).call(vec![left, right])));
            }
            _ => (left, right),
        };
        Ok(PlannerResult::Original(RawBinaryExpr { op, left, right }))
    }

    fn plan_compound_identifier(
        &self,
        field: &ArrowField,
        qualifier: Option<&TableReference>,
        nested_names: &[String],
    ) -> PlanResult<PlannerResult<Vec<Expr>>> {
        let column = Expr::Column(Column::new(qualifier.cloned(), field.name()));
        let descend = |parent, name: &String| functions::field(name.clone()).call(vec![parent]);
        Ok(PlannerResult::Planned(nested_names.iter().fold(column, descend)))
    }
}

fn divide() -> Routine {
    Routine::by_row(
        "/",
        |_| Some(Type::Double),
        |row, _| match row[..] {
            [Value::Double(left), Value::Double(right)] if right != 0.0 => {
                Ok(Value::Double(left / right))
            }
            _ => fail!("DIVIDE_BY_ZERO", "Division by zero."),
        },
    )
}

/// Integer arithmetic that fails where DataFusion's would wrap around.
fn checked(operator: BinaryOperator, result: Type) -> Routine {
    let range = result.integer_range();
    Routine::by_row(
        format!("{operator} as {result}"),
        move |_| Some(result.clone()),
        move |row, _| {
            let [Value::Integer(left), Value::Integer(right)] = row[..] else {
                return Ok(Value::Null);
            };
            let exact = match operator {
                Plus => i128::from(left) + i128::from(right),
                Minus => i128::from(left) - i128::from(right),
                _ => i128::from(left) * i128::from(right),
            };
            let fits = range.as_ref().is_some_and(|range| range.contains(&exact));
            let overflow =
                || failure!("ARITHMETIC_OVERFLOW", "{left} {operator} {right} overflows.");
            fits.then_some(Value::Integer(exact as i64)).ok_or_else(overflow)
        },
    )
}
