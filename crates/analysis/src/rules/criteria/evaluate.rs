//! The value of an expression, as Python would have it.

use super::Result;
use super::syntax::{And, Arithmetic, Chain, Comparison, Expression, Function, Or, Symbol};
use std::collections::BTreeMap;

/// A value. True and False are 1 and 0, as in Python.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    List(Vec<f64>),
    Map(BTreeMap<String, Value>),
}

impl Value {
    fn truth(holds: bool) -> Self {
        Self::Number(if holds { 1.0 } else { 0.0 })
    }

    pub(super) fn is_true(&self) -> bool {
        match self {
            Self::Number(number) => *number != 0.0,
            Self::List(items) => !items.is_empty(),
            Self::Map(entries) => !entries.is_empty(),
        }
    }

    fn number(&self) -> Result<f64> {
        match self {
            Self::Number(number) => Ok(*number),
            _ => Err("several values stand where a number should".to_owned()),
        }
    }

    fn into_map(self) -> Result<BTreeMap<String, Value>> {
        match self {
            Self::Map(entries) => Ok(entries),
            _ => Err("a number has no keys or values".to_owned()),
        }
    }
}

impl Expression {
    /// Its value when the lambda is given this argument.
    pub fn value(&self, argument: &Value) -> Result<Value> {
        match self {
            Self::Number(number) => Ok(Value::Number(*number)),
            Self::Argument => Ok(argument.clone()),
            Self::Index { map, key } => {
                let mut entries = map.value(argument)?.into_map()?;
                entries.remove(key).ok_or(format!("there is no {key:?}"))
            }
            Self::Values(map) => {
                let entries = map.value(argument)?.into_map()?;
                let numbers: Result<Vec<f64>> = entries.values().map(Value::number).collect();
                Ok(Value::List(numbers?))
            }
            Self::Call {
                function,
                arguments,
            } => {
                let mut values = Vec::new();
                for expression in arguments {
                    values.push(expression.value(argument)?);
                }
                function.call(&values)
            }
            Self::Not(inner) => Ok(Value::truth(!inner.value(argument)?.is_true())),
            Self::Negative(inner) => Ok(Value::Number(-inner.value(argument)?.number()?)),
            Self::Positive(inner) => Ok(Value::Number(inner.value(argument)?.number()?)),
            Self::Or(chain) => first_true(chain, argument),
            Self::And(chain) => first_false(chain, argument),
            Self::Comparisons(chain) => compare(chain, argument),
            Self::Arithmetic(chain) => calculate(chain, argument),
            Self::Choice {
                if_true,
                condition,
                if_false,
            } => {
                if condition.value(argument)?.is_true() {
                    if_true.value(argument)
                } else {
                    if_false.value(argument)
                }
            }
        }
    }
}

/// The first operand that is true, or else the last. Those after it are not evaluated.
fn first_true(chain: &Chain<Or>, argument: &Value) -> Result<Value> {
    let mut value = chain.first.value(argument)?;
    for (_, next) in &chain.rest {
        if value.is_true() {
            break;
        }
        value = next.value(argument)?;
    }
    Ok(value)
}

/// The first operand that is false, or else the last. Those after it are not evaluated.
fn first_false(chain: &Chain<And>, argument: &Value) -> Result<Value> {
    let mut value = chain.first.value(argument)?;
    for (_, next) in &chain.rest {
        if !value.is_true() {
            break;
        }
        value = next.value(argument)?;
    }
    Ok(value)
}

fn compare(chain: &Chain<Comparison>, argument: &Value) -> Result<Value> {
    let mut left = chain.first.value(argument)?;
    for (comparison, next) in &chain.rest {
        let right = next.value(argument)?;
        if !comparison.holds(left.number()?, right.number()?) {
            return Ok(Value::truth(false));
        }
        left = right;
    }
    Ok(Value::truth(true))
}

fn calculate(chain: &Chain<Arithmetic>, argument: &Value) -> Result<Value> {
    let mut left = chain.first.value(argument)?;
    for (operator, next) in &chain.rest {
        let right = next.value(argument)?;
        left = Value::Number(operator.apply(left.number()?, right.number()?)?);
    }
    Ok(left)
}

impl Comparison {
    fn holds(self, a: f64, b: f64) -> bool {
        match self {
            Self::Less => a < b,
            Self::AtMost => a <= b,
            Self::Greater => a > b,
            Self::AtLeast => a >= b,
            Self::Equal => a == b,
            Self::Unequal => a != b,
        }
    }
}

impl Arithmetic {
    fn apply(self, a: f64, b: f64) -> Result<f64> {
        let result = match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::FloorDivide => (a / b).floor(),
            // Unlike C's, Python's remainder has the sign of the divisor.
            Self::Remainder => a - b * (a / b).floor(),
            Self::Power => a.powf(b),
        };
        if !result.is_finite() {
            return Err(format!("{a} {} {b} has no value", self.text()));
        }
        Ok(result)
    }
}

impl Function {
    /// There is always at least one argument.
    fn call(self, arguments: &[Value]) -> Result<Value> {
        let number = match (self, &arguments[0]) {
            (Self::Bool, value) => return Ok(Value::truth(value.is_true())),
            (Self::Abs, value) => value.number()?.abs(),
            (Self::Len, Value::Map(entries)) => entries.len() as f64,
            (Self::Len, _) => self.numbers(arguments)?.len() as f64,
            (Self::Sum, _) => self.numbers(arguments)?.iter().sum(),
            (Self::Min, _) => self.extreme(arguments, f64::min)?,
            (Self::Max, _) => self.extreme(arguments, f64::max)?,
        };
        Ok(Value::Number(number))
    }

    /// The numbers that it works on: those of one list, or several arguments.
    fn numbers(self, arguments: &[Value]) -> Result<Vec<f64>> {
        let name = self.text();
        match arguments {
            [Value::List(items)] => Ok(items.clone()),
            [_] => Err(format!("{name} takes .values(), or several numbers")),
            _ => arguments.iter().map(Value::number).collect(),
        }
    }

    fn extreme(self, arguments: &[Value], pick: fn(f64, f64) -> f64) -> Result<f64> {
        let extreme = self.numbers(arguments)?.into_iter().reduce(pick);
        extreme.ok_or(format!("{} has no values", self.text()))
    }
}
