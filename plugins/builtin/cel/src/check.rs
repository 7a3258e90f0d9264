//! Finds an expression's mistakes before it comes into force.
//!
//! The crate has no type checker, and an `&&` would hide most of a rule from a trial call. So each part of
//! the expression is evaluated by itself, on a sample in which every list has one item.

use berm_sdk::snapshot::State;
use berm_sdk::{Cause, Finding, Operation, Phase};
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, SelectExpr, operators};
use cel::objects::Key;
use cel::{Context, ExecutionError, IdedExpr, Value};

use crate::amount::Amount;
use crate::expression::{Expression, Variables, explain};
use crate::spelling::closest;

/// Names that stand before a function, as in `optional.of(x)`.
const NAMESPACES: [&str; 2] = ["optional", "strings"];

/// Returns the warnings.
pub fn condition(path: &str, expression: &Expression, sample: &Variables) -> Result<Vec<Finding>, Finding> {
    check(path, expression, sample, |context| expression.holds(context).map(drop))
}

pub fn count(path: &str, expression: &Expression, sample: &Variables) -> Result<Vec<Finding>, Finding> {
    // The sample's zeros may make a division fail, which says nothing about real inputs.
    check(path, expression, sample, |context| match context.resolve(&expression.0) {
        Ok(Value::Float(_)) => Ok(()),
        _ => expression.count(context).map(drop),
    })
}

pub fn text(path: &str, expression: &Expression, sample: &Variables) -> Result<Vec<Finding>, Finding> {
    check(path, expression, sample, |context| expression.text(context).map(drop))
}

pub fn amount(path: &str, amount: &Amount, sample: &Variables) -> Result<Vec<Finding>, Finding> {
    let Amount::Computed(expression) = amount else { return Ok(Vec::new()) };
    // The sample's zeros may give a size of 0, which says nothing about real inputs.
    check(path, expression, sample, |context| match context.resolve(&expression.0) {
        Ok(Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::String(_))
            if !is_constant(&expression.0) =>
        {
            Ok(())
        }
        _ => amount.quantity(context).map(drop),
    })
}

fn check(
    path: &str,
    Expression(tree): &Expression,
    Variables { context, names }: &Variables,
    check_result: impl Fn(&Context) -> Result<(), String>,
) -> Result<Vec<Finding>, Finding> {
    let finding = |message| Finding::new(path, message);
    let references = tree.references();
    let is_known = |name: &str| {
        NAMESPACES.contains(&name)
            || context.resolve(&IdedExpr { id: 0, expr: Expr::Ident(name.into()) }).is_ok()
    };
    if let Some(name) = references.variables().into_iter().filter(|name| !is_known(name)).min() {
        return Err(finding(unknown("variable", name, names)));
    }
    let mut checker = Checker::default();
    if checker.visit(tree, context).map_err(finding)?.is_some() {
        check_result(context).map_err(finding)?;
    }
    Ok(checker.warnings.into_iter().map(finding).collect())
}

#[derive(Default)]
struct Checker {
    warnings: Vec<String>,
}

/// An expression's value on the sample. `None` if it has none there, though it may on a real input.
type Sample = Result<Option<Value>, String>;

impl Checker {
    fn visit(&mut self, tree: &IdedExpr, context: &Context) -> Sample {
        match &tree.expr {
            Expr::Ident(name) if NAMESPACES.contains(&name.as_str()) => return Ok(None),
            Expr::Select(select) => self.visit_select(select, context)?,
            Expr::Call(call) => self.visit_call(call, context)?,
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension, context)?,
            Expr::List(list) => list.elements.iter().try_for_each(|it| self.visit(it, context).map(drop))?,
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key, context)?;
                        self.visit(&entry.value, context)?;
                    }
                }
            }
            Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
        }
        match context.resolve(tree) {
            Ok(value) => Ok(Some(value)),
            Err(error) if fails_on_any_input(&error, tree) => Err(explain(error)),
            Err(_) => Ok(None),
        }
    }

    /// In the sample, only labels and annotations are empty maps.
    fn visit_select(
        &mut self,
        SelectExpr { operand, field, test }: &SelectExpr,
        context: &Context,
    ) -> Result<(), String> {
        match self.visit(operand, context)? {
            Some(Value::Map(record)) if !record.map.is_empty() => {
                let mut fields = Vec::from_iter(record.map.keys().filter_map(|key| match key {
                    Key::String(name) => Some(name.as_str()),
                    _ => None,
                }));
                fields.sort_unstable();
                if !fields.contains(&field.as_str()) {
                    return Err(unknown("field", field, &fields));
                }
                if *test {
                    return Err(format!(
                        "`has` is always true of `{field}`, which is empty or 0 when it is unknown"
                    ));
                }
                Ok(())
            }
            Some(Value::Map(_) | Value::Opaque(_)) | None => Ok(()),
            Some(other) => Err(format!("the type {} has no field `{field}`", other.type_of())),
        }
    }

    fn visit_call(
        &mut self,
        CallExpr { func_name, target, args }: &CallExpr,
        context: &Context,
    ) -> Result<(), String> {
        let operands = target.as_deref().into_iter().chain(args);
        let values = operands.map(|it| self.visit(it, context)).collect::<Result<Vec<_>, _>>()?;
        let ([left, right], [Some(value), Some(other)]) = (&args[..], &values[..]) else { return Ok(()) };
        let others = match (func_name.as_str(), other) {
            (operators::EQUALS | operators::NOT_EQUALS, _) => std::slice::from_ref(other),
            (operators::IN, Value::List(items)) => items,
            _ => return Ok(()),
        };
        for other in others {
            if kind(value) != kind(other) {
                return Err(format!("the types {} and {} are never equal", value.type_of(), other.type_of()));
            }
            self.check_spelling(left, right, other)?;
            self.check_spelling(right, left, value)?;
        }
        Ok(())
    }

    fn visit_loop(&mut self, comprehension: &ComprehensionExpr, context: &Context) -> Result<(), String> {
        let ComprehensionExpr { iter_range, iter_var, accu_var, accu_init, loop_step, .. } = comprehension;
        let item = match self.visit(iter_range, context)? {
            Some(Value::List(items)) => items.first().cloned(),
            Some(Value::Map(_)) => Some("".into()),
            _ => None,
        };
        if let (Some(item), Some(start)) = (item, self.visit(accu_init, context)?) {
            let mut body = context.new_inner_scope();
            body.add_variable_from_value(iter_var, item);
            body.add_variable_from_value(accu_var, start);
            self.visit(loop_step, &body)?;
        }
        Ok(())
    }

    /// `word` is the value of `constant`, or one of its items.
    fn check_spelling(
        &mut self,
        variable: &IdedExpr,
        constant: &IdedExpr,
        word: &Value,
    ) -> Result<(), String> {
        let (Expr::Ident(name), Value::String(word)) = (&variable.expr, word) else { return Ok(()) };
        if word.is_empty() || !is_constant(constant) {
            return Ok(());
        }
        let is_unknown = match (name.as_str(), word.as_str()) {
            ("operation", word) => matches!(Operation::from(word), Operation::Other(_)),
            ("podPhase", word) => matches!(Phase::from(word), Phase::Other(_)),
            ("settled" | "proposed", word) => matches!(State::from(word), State::Other(_)),
            // Kubernetes has more reasons than Berm knows.
            ("cause", word) => {
                if let cause @ Cause::Other(_) = Cause::from(word) {
                    self.warnings.push(match cause.closest_known() {
                        Some(guess) => format!("unknown cause `{word}`: did you mean `{guess}`?"),
                        None => format!(
                            "unknown cause `{word}`: it matches only if Kubernetes reports exactly that"
                        ),
                    });
                }
                false
            }
            _ => false,
        };
        if is_unknown { Err(format!("`{name}` is never `{word}`")) } else { Ok(()) }
    }
}

fn fails_on_any_input(error: &ExecutionError, tree: &IdedExpr) -> bool {
    match error {
        ExecutionError::NoSuchKey(_)
        | ExecutionError::IndexOutOfBounds(_)
        | ExecutionError::DivisionByZero(_)
        | ExecutionError::RemainderByZero(_)
        | ExecutionError::Overflow(..) => is_constant(tree),
        // A conversion, or `value()` on an optional, may fail for the sample's text alone.
        ExecutionError::FunctionError { function, .. } => function == "matches" || is_constant(tree),
        _ => true,
    }
}

fn is_constant(tree: &IdedExpr) -> bool {
    tree.references().variables().is_empty()
}

/// Values of different kinds are never equal.
fn kind(value: &Value) -> String {
    match value {
        Value::Int(_) | Value::UInt(_) | Value::Float(_) => "number".into(),
        other => other.type_of().to_string(),
    }
}

fn unknown(noun: &str, word: &str, known: &[&str]) -> String {
    match closest(word, known) {
        Some(guess) => format!("unknown {noun} `{word}`: did you mean `{guess}`?"),
        None => format!("unknown {noun} `{word}`: expected one of `{}`", known.join("`, `")),
    }
}
