//! A DataFusion function written in terms of SQL types and values.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result as PlanResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};

use crate::data::{Column, Origin, Type, Value, arrays};
use crate::failure::{Failure, Result, failure};

type Compute = dyn Fn(&[Column], usize) -> Result<Column> + Send + Sync;

/// Two routines with one name must do the same, so a name holds whatever its closure captures.
pub(super) struct Routine {
    pub(super) name: String,
    signature: Signature,
    compute: Box<Compute>,
}

impl Routine {
    /// `compute` gets the arguments and the number of rows. Running it on none gives its type.
    pub(super) fn new(
        name: impl fmt::Display,
        compute: impl Fn(&[Column], usize) -> Result<Column> + Send + Sync + 'static,
    ) -> Self {
        let arguments = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
        let signature = Signature::one_of(arguments, Volatility::Immutable);
        Self { name: format!("spark {name}"), signature, compute: Box::new(compute) }
    }

    /// A routine that works row by row, and is NULL where an argument is.
    /// `returns` gives `None` for arguments that it does not take.
    pub(super) fn by_row(
        name: impl fmt::Display,
        returns: impl Fn(&[Type]) -> Option<Type> + Send + Sync + 'static,
        compute: impl Fn(Vec<Value>, &[Type]) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let label = name.to_string();
        Self::new(name, move |arguments, count| {
            let types: Vec<Type> =
                arguments.iter().map(|column| column.data_type.clone()).collect();
            let result = returns(&types).ok_or_else(|| mismatch(&label, arguments))?;
            let values = (0..count).map(|row| {
                let row: Vec<_> = arguments.iter().map(|it| Value::read(&it.array, row)).collect();
                if row.iter().any(Value::is_null) { Ok(Value::Null) } else { compute(row, &types) }
            });
            Column::from_values(values.collect::<Result<_>>()?, &result)
        })
    }

    pub(super) fn compute(&self, arguments: &[Column], rows: usize) -> Result<Column> {
        (self.compute)(arguments, rows)
    }

    pub(super) fn into_function(self) -> Arc<ScalarUDF> {
        Arc::new(ScalarUDF::new_from_impl(self))
    }

    pub(super) fn call(self, arguments: Vec<Expr>) -> Expr {
        self.into_function().call(arguments)
    }
}

pub(super) fn mismatch(name: &str, arguments: &[Column]) -> Failure {
    let types: Vec<_> = arguments.iter().map(|column| column.data_type.to_string()).collect();
    failure!(
        "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
        "{name} does not take ({}).",
        types.join(", ")
    )
}

impl ScalarUDFImpl for Routine {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> PlanResult<DataType> {
        let empty = types.iter().map(|arrow| {
            let data_type = Type::from_arrow(arrow, Origin::Query)?;
            Ok(Column { array: arrays::nulls(&data_type, 0), data_type })
        });
        Ok((self.compute)(&empty.collect::<Result<Vec<_>>>()?, 0)?.data_type.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let count = call.number_rows;
        let columns =
            call.args.into_iter().map(|value| Column::from_arrow(&value.into_array(count)?));
        Ok((self.compute)(&columns.collect::<Result<Vec<_>>>()?, count)?.array.into())
    }
}

impl fmt::Debug for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Routine {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Routine {}

impl Hash for Routine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
