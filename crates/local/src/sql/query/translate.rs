//! Rewrites a Databricks syntax tree into one that means the same to DataFusion.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, DataType, Expr, GroupByExpr, Ident, JsonPathElem,
    ObjectName, OrderByKind, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, Subscript,
    TableAlias, TableFactor, UnaryOperator, VisitMut, VisitorMut,
};

use super::calls::{call, string};
use super::functions;
use super::planner::Context;
use super::routine::Routine;
use crate::data::cast::Cast;
use crate::data::{Rows, Type};
use crate::failure::{Failure, Result, UNSUPPORTED, fail};
use crate::sql::Session;
use crate::sql::parse::parse_type;

pub(super) struct Translator<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) bound: &'a [(&'a str, &'a Rows)],
    pub(super) context: Context,
    /// How each folded column name was first written.
    pub(super) spellings: HashMap<String, String>,
    pub(super) common_tables: HashSet<String>,
}

/// The name of the column that an expression without an alias gives.
pub(crate) fn output_name(expression: &Expr) -> String {
    match expression {
        Expr::Identifier(name) => name.value.clone(),
        Expr::CompoundIdentifier(path) => {
            path.last().map(|it| it.value.clone()).unwrap_or_default()
        }
        other => other.to_string().replace("(*)", "(1)").replace('`', ""),
    }
}

impl<'a> Translator<'a> {
    pub(super) fn new(session: &'a Session<'a>, bound: &'a [(&'a str, &'a Rows)]) -> Self {
        let (context, spellings, common_tables) = Default::default();
        Self { session, bound, context, spellings, common_tables }
    }

    pub(super) fn translate(&mut self, tree: &mut impl VisitMut) -> Result<()> {
        tree.visit(self).break_value().map_or(Ok(()), Err)
    }

    pub(super) fn apply(&mut self, routine: Routine, arguments: Vec<Expr>) -> Expr {
        let expression = call(&routine.name, arguments);
        self.context.routines.insert(routine.name.clone(), routine.into_function());
        expression
    }

    pub(super) fn cast(&mut self, value: Expr, target: Type) -> Expr {
        self.apply(functions::cast(Cast::Explicit, target), vec![value])
    }

    pub(super) fn remember_spelling(&mut self, name: &str) {
        self.spellings.entry(name.to_lowercase()).or_insert_with(|| name.to_owned());
    }

    pub(super) fn fold_alias(&mut self, alias: &mut TableAlias) {
        fold(&mut alias.name);
        for column in &mut alias.columns {
            self.remember_spelling(&column.name.value);
            fold(&mut column.name);
        }
    }

    /// The rewrites that must see an expression's parts as they were written.
    fn enter(&mut self, expression: Expr) -> Result<Expr> {
        Ok(match expression {
            Expr::CompoundFieldAccess { root, access_chain } => self.access(*root, access_chain)?,
            Expr::Struct { values, .. } => {
                let named = values.into_iter().enumerate().map(|(index, value)| match value {
                    Expr::Named { expr, name } => (name.value, *expr),
                    Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                        (output_name(&value), value)
                    }
                    other => (format!("col{}", index + 1), other),
                });
                let (names, values) = named.unzip();
                self.apply(functions::make_struct(names), values)
            }
            Expr::Between { expr, negated, low, high } => {
                let above = binary(*expr.clone(), BinaryOperator::GtEq, *low);
                let below = binary(*expr, BinaryOperator::LtEq, *high);
                negate(binary(above, BinaryOperator::And, below), negated)
            }
            other => other,
        })
    }

    /// The rewrites that follow those of an expression's parts.
    fn leave(&mut self, mut expression: Expr) -> Result<Expr> {
        match &mut expression {
            Expr::Identifier(name) => fold(name),
            Expr::CompoundIdentifier(path) => path.iter_mut().for_each(fold),
            _ => {}
        }
        Ok(match expression {
            Expr::Value(literal) => self.literal(literal.value)?,
            Expr::Function(function) => self.function(function)?,
            Expr::TypedString(typed) => {
                self.cast(Expr::Value(typed.value), sql_type(&typed.data_type)?)
            }
            Expr::Cast { kind, expr, data_type, .. } => {
                let mode = if kind == CastKind::TryCast { Cast::Try } else { Cast::Explicit };
                self.apply(functions::cast(mode, sql_type(&data_type)?), vec![*expr])
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                negate(call("regexp_like", vec![*expr, *pattern]), negated)
            }
            Expr::JsonAccess { value, path } => {
                path.path.into_iter().fold(*value, |parent, step| {
                    let key = match step {
                        JsonPathElem::Dot { key, .. } => string(key),
                        JsonPathElem::Bracket { key } | JsonPathElem::ColonBracket { key } => key,
                    };
                    self.apply(functions::variant_step(), vec![parent, key])
                })
            }
            Expr::Array(_) | Expr::Dictionary(_) | Expr::Map(_) | Expr::SimilarTo { .. } => {
                fail!("PARSE_SYNTAX_ERROR", "'{expression}' is not Databricks SQL.")
            }
            other => other,
        })
    }

    fn access(&mut self, root: Expr, chain: Vec<AccessExpr>) -> Result<Expr> {
        chain.into_iter().try_fold(root, |parent, step| {
            Ok(match (parent, step) {
                (Expr::Identifier(first), AccessExpr::Dot(Expr::Identifier(name))) => {
                    Expr::CompoundIdentifier(vec![first, name])
                }
                (Expr::CompoundIdentifier(path), AccessExpr::Dot(Expr::Identifier(name))) => {
                    Expr::CompoundIdentifier([path, vec![name]].concat())
                }
                (parent, AccessExpr::Dot(Expr::Identifier(name))) => {
                    self.apply(functions::field(name.value), vec![parent])
                }
                (parent, AccessExpr::Subscript(Subscript::Index { index })) => {
                    let name = match &index {
                        Expr::Value(literal) => literal.value.clone().into_string(),
                        _ => None,
                    };
                    let routine =
                        name.as_deref().map_or_else(|| functions::element(0), functions::member);
                    self.apply(routine, vec![parent, index])
                }
                (_, step) => fail!(UNSUPPORTED, "The access {step} is not supported."),
            })
        })
    }

    fn literal(&mut self, literal: ast::Value) -> Result<Expr> {
        Ok(match literal {
            ast::Value::Number(digits, _) if digits.contains(['e', 'E']) => {
                self.cast(string(digits), Type::Double)
            }
            // DataFusion would make it a BIGINT.
            ast::Value::Number(ref digits, _) if digits.parse::<i32>().is_ok() => Expr::Cast {
                kind: CastKind::Cast,
                expr: Box::new(Expr::value(literal)),
                data_type: DataType::Int(None),
                array: false,
                format: None,
            },
            ast::Value::Number(digits, _)
                if digits.parse::<i64>().is_err() && !digits.contains('.') =>
            {
                self.cast(string(&digits), parse_type(&format!("decimal({})", digits.len()))?)
            }
            ast::Value::Placeholder(marker) => {
                let found =
                    marker.strip_prefix(':').and_then(|name| self.session.parameters.get(name));
                let Some((value, data_type)) = found else {
                    fail!("UNBOUND_SQL_PARAMETER", "Found the unbound parameter: {marker}.");
                };
                self.cast(
                    value.as_ref().map_or(Expr::value(ast::Value::Null), string),
                    data_type.clone(),
                )
            }
            other => Expr::value(other),
        })
    }

    fn replace(
        &mut self,
        expression: &mut Expr,
        rewrite: fn(&mut Self, Expr) -> Result<Expr>,
    ) -> ControlFlow<Failure> {
        let taken = std::mem::replace(expression, Expr::value(ast::Value::Null));
        flow(rewrite(self, taken).map(|rewritten| *expression = rewritten))
    }
}

impl VisitorMut for Translator<'_> {
    type Break = Failure;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Failure> {
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            self.fold_alias(&mut table.alias);
            self.common_tables.insert(table.alias.name.value.clone());
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Failure> {
        if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|it| &mut it.kind)
        {
            keys.iter_mut().for_each(|key| restore_position(&mut key.expr));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Failure> {
        let mut taken = HashSet::new();
        for item in &mut select.projection {
            match item {
                SelectItem::UnnamedExpr(
                    column @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_)),
                ) => {
                    self.remember_spelling(&output_name(column));
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => {
                    *name = folded_name(&parts(name).pop().unwrap_or_default());
                }
                _ => {}
            }
            if let SelectItem::UnnamedExpr(expr) = item
                && !matches!(expr, Expr::Identifier(_))
            {
                let alias = Ident::new(output_name(expr));
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
            match item {
                SelectItem::ExprWithAlias { alias, .. } => {
                    let written = alias.value.clone();
                    // Spark allows two columns of one name, and DataFusion does not.
                    while !taken.insert(alias.value.to_lowercase()) {
                        alias.value.push('\0');
                    }
                    fold(alias);
                    self.spellings.entry(alias.value.clone()).or_insert(written);
                }
                SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => {
                    if let Some(except) = &mut options.opt_except {
                        fold(&mut except.first_element);
                        except.additional_elements.iter_mut().for_each(fold);
                    }
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Failure> {
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            keys.iter_mut().for_each(restore_position);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Failure> {
        flow(self.source(factor))
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Failure> {
        self.replace(expression, Self::enter)
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Failure> {
        self.replace(expression, Self::leave)
    }
}

pub(super) fn parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())).collect()
}

pub(super) fn folded_name(name: &str) -> ObjectName {
    vec![Ident::with_quote('`', name.to_lowercase())].into()
}

fn fold(name: &mut Ident) {
    *name = Ident::with_quote('`', name.value.to_lowercase());
}

fn flow(result: Result<()>) -> ControlFlow<Failure> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

/// In `ORDER BY 1` the number is a position, so it must not get the type of a literal.
fn restore_position(key: &mut Expr) {
    if let Expr::Cast { expr, .. } = key {
        *key = (**expr).clone();
    }
}

fn sql_type(data_type: &DataType) -> Result<Type> {
    match data_type {
        DataType::Custom(packed, _) => parse_type(&parts(packed).concat()),
        other => parse_type(&other.to_string()),
    }
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::Nested(Box::new(Expr::BinaryOp { left: left.into(), op, right: right.into() }))
}

fn negate(expr: Expr, negated: bool) -> Expr {
    if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: expr.into() } } else { expr }
}
