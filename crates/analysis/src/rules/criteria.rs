//! A rule's `criteria`: a Python lambda, of which a safe subset is read. Nothing in it can run code.

use regex_lite::Regex;
use std::collections::BTreeMap;

const MOST_BYTES: usize = 2000;
const MOST_DEPTH: usize = 50;
const FUNCTIONS: [&str; 6] = ["abs", "min", "max", "sum", "len", "bool"];
/// Infix operators, from the loosest binding. `not` binds between `and` and the comparisons.
const LEVELS: [&[&str]; 5] = [
    &["or"],
    &["and"],
    &["<", "<=", ">", ">=", "==", "!="],
    &["+", "-"],
    &["*", "/", "//", "%"],
];
const COMPARISONS: usize = 2;

/// A value. True and False are 1 and 0, as in Python.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    List(Vec<f64>),
    Map(BTreeMap<String, Value>),
}

#[derive(Clone, Debug)]
enum Expression {
    Number(f64),
    Argument,
    Index(Box<Self>, String),
    Values(Box<Self>),
    /// A function, or a prefix operator.
    Call(&'static str, Vec<Self>),
    /// Operators of one level, from left to right.
    Chain(Box<Self>, Vec<(&'static str, Self)>),
    /// The value, the condition, and the other value.
    Choice(Box<[Self; 3]>),
}

/// A lambda of one argument.
#[derive(Clone, Debug)]
pub struct Criteria {
    /// As it was written.
    pub text: String,
    /// The keys that it takes from its argument.
    pub labels: Vec<String>,
    body: Expression,
}

struct Parser<'a> {
    /// The tokens that are left, last first, each with its offset.
    tokens: Vec<(usize, &'a str)>,
    argument: &'a str,
    depth: usize,
    labels: Vec<String>,
}

type Parsed<T = Expression> = Result<T, String>;

impl<'a> Parser<'a> {
    fn refuse<T>(&self, wanted: &str) -> Parsed<T> {
        Err(match self.tokens.last() {
            Some((offset, token)) => {
                format!(
                    "at character {}: expected {wanted}, found {}",
                    offset + 1,
                    yaml::quoted(token)
                )
            }
            None => format!("at its end: expected {wanted}"),
        })
    }

    fn take_if<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        read(self.tokens.last()?.1).inspect(|_| _ = self.tokens.pop())
    }

    fn take(&mut self, known: &[&'static str]) -> Option<&'static str> {
        self.take_if(|token| known.iter().copied().find(|&word| word == token))
    }

    fn expect(&mut self, word: &'static str) -> Parsed<()> {
        self.take(&[word])
            .map_or_else(|| self.refuse(&format!("`{word}`")), |_| Ok(()))
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.depth += 1;
        let inner = if self.depth > MOST_DEPTH {
            self.refuse("less nesting")
        } else {
            read(self)
        };
        self.depth -= 1;
        inner
    }

    fn expression(&mut self) -> Parsed {
        self.nested(|parser| {
            let value = parser.level(0)?;
            if parser.take(&["if"]).is_none() {
                return Ok(value);
            }
            let condition = parser.level(0)?;
            parser.expect("else")?;
            Ok(Expression::Choice(Box::new([
                value,
                condition,
                parser.expression()?,
            ])))
        })
    }

    fn level(&mut self, level: usize) -> Parsed {
        let prefixes: &[_] = if level == COMPARISONS {
            &["not"]
        } else if level == LEVELS.len() {
            &["-", "+"]
        } else {
            &[]
        };
        if let Some(prefix) = self.take(prefixes) {
            return Ok(Expression::Call(
                prefix,
                vec![self.nested(|parser| parser.level(level))?],
            ));
        }
        let Some(operators) = LEVELS.get(level) else {
            let base = self.postfix()?;
            return match self.take(&["**"]) {
                Some(power) => Ok(Expression::Chain(
                    base.into(),
                    vec![(power, self.nested(|parser| parser.level(level))?)],
                )),
                None => Ok(base),
            };
        };
        let (first, mut rest) = (self.level(level + 1)?, Vec::new());
        while let Some(operator) = self.take(operators) {
            rest.push((operator, self.level(level + 1)?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            Expression::Chain(first.into(), rest)
        })
    }

    fn postfix(&mut self) -> Parsed {
        let mut value = self.atom()?;
        while let Some(opening) = self.take(&["[", "."]) {
            if opening == "." {
                ["values", "(", ")"]
                    .into_iter()
                    .try_for_each(|word| self.expect(word))?;
                return Ok(Expression::Values(value.into()));
            }
            let key =
                self.take_if(|token| token.strip_prefix(['"', '\''])?.strip_suffix(['"', '\'']));
            let key = key
                .map_or_else(|| self.refuse("a name in quotes"), Ok)?
                .to_owned();
            self.expect("]")?;
            self.labels
                .extend(matches!(value, Expression::Argument).then(|| key.clone()));
            value = Expression::Index(value.into(), key);
        }
        Ok(value)
    }

    fn atom(&mut self) -> Parsed {
        let argument = self.argument;
        let constant = |token: &str| match token {
            _ if token == argument => Some(Expression::Argument),
            "True" | "False" => Some(Expression::Number(f64::from(token == "True"))),
            _ => token
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map(Expression::Number),
        };
        if let Some(constant) = self.take_if(constant) {
            return Ok(constant);
        }
        let function = self.take(&FUNCTIONS);
        if self.take(&["("]).is_none() {
            return self.refuse(&format!(
                "a number, {argument}, or a call of {}",
                FUNCTIONS.join(", ")
            ));
        }
        let mut arguments = vec![self.expression()?];
        while matches!(function, Some("min" | "max")) && self.take(&[","]).is_some() {
            arguments.push(self.expression()?);
        }
        self.expect(")")?;
        Ok(if let Some(function) = function {
            Expression::Call(function, arguments)
        } else {
            arguments.remove(0)
        })
    }
}

impl Criteria {
    /// Reads a lambda. The error gives the place of what is not allowed.
    pub fn parse(text: &str) -> Parsed<Self> {
        if text.len() > MOST_BYTES {
            return Err(format!("it is past the limit of {MOST_BYTES} bytes"));
        }
        let token = Regex::new(
            r#"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+|"[^"\\]*"|'[^'\\]*'|\*\*|//|[<>=!]=|\S"#,
        )
        .expect("the pattern is valid");
        let mut tokens = Vec::from_iter(
            token
                .find_iter(text)
                .map(|found| (found.start(), found.as_str())),
        );
        tokens.reverse();
        let mut parser = Parser {
            tokens,
            argument: "",
            depth: 0,
            labels: Vec::new(),
        };
        parser.expect("lambda")?;
        let name = parser.take_if(|token| {
            token
                .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                .then_some(token)
        });
        parser.argument = name.map_or_else(|| parser.refuse("the argument's name"), Ok)?;
        parser.expect(":")?;
        let body = parser.expression()?;
        if parser.tokens.is_empty() {
            Ok(Self {
                text: text.to_owned(),
                labels: parser.labels,
                body,
            })
        } else {
            parser.refuse("an operator")
        }
    }

    /// Whether it is true of a value.
    pub fn holds(&self, argument: &Value) -> Parsed<bool> {
        self.body.value(argument).map(|value| value.is_true())
    }
}

impl Value {
    fn is_true(&self) -> bool {
        match self {
            Self::Number(number) => *number != 0.0,
            Self::List(items) => !items.is_empty(),
            Self::Map(entries) => !entries.is_empty(),
        }
    }

    fn number(&self) -> Parsed<f64> {
        if let Self::Number(number) = self {
            Ok(*number)
        } else {
            Err("several values stand where a number should".to_owned())
        }
    }
}

fn truth(holds: bool) -> Value {
    Value::Number(holds.into())
}

fn call(function: &str, arguments: &[Value]) -> Parsed<Value> {
    let several = || match arguments {
        [Value::List(items)] => Ok(items.clone()),
        [_] => Err(format!("{function} takes .values(), or several numbers")),
        _ => arguments.iter().map(Value::number).collect(),
    };
    let extreme = |pick: fn(f64, f64) -> f64| {
        several()?
            .into_iter()
            .reduce(pick)
            .ok_or(format!("{function} has no values"))
    };
    Ok(Value::Number(match (function, &arguments[0]) {
        ("not", value) => (!value.is_true()).into(),
        ("bool", value) => value.is_true().into(),
        ("-", value) => -value.number()?,
        ("+", value) => value.number()?,
        ("abs", value) => value.number()?.abs(),
        ("len", Value::Map(entries)) => entries.len() as f64,
        ("len", _) => several()?.len() as f64,
        ("sum", _) => several()?.iter().sum(),
        ("min", _) => extreme(f64::min)?,
        _ => extreme(f64::max)?,
    }))
}

fn apply(operator: &str, a: f64, b: f64) -> Parsed<f64> {
    let result = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => (a / b).floor(),
        "%" => a - b * (a / b).floor(),
        "**" => a.powf(b),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        "==" => (a == b).into(),
        _ => (a != b).into(),
    };
    if result.is_finite() {
        Ok(result)
    } else {
        Err(format!("{a} {operator} {b} has no value"))
    }
}

impl Expression {
    fn value(&self, argument: &Value) -> Parsed<Value> {
        let entries = |map: &Self| match map.value(argument)? {
            Value::Map(entries) => Ok(entries),
            _ => Err("a number has no keys or values".to_owned()),
        };
        match self {
            Self::Number(number) => Ok(Value::Number(*number)),
            Self::Argument => Ok(argument.clone()),
            Self::Index(map, key) => entries(map)?
                .remove(key)
                .ok_or(format!("there is no {key:?}")),
            Self::Values(map) => entries(map)?
                .values()
                .map(Value::number)
                .collect::<Parsed<_>>()
                .map(Value::List),
            Self::Call(function, all) => call(
                function,
                &all.iter()
                    .map(|one| one.value(argument))
                    .collect::<Parsed<Vec<_>>>()?,
            ),
            Self::Choice(parts) => parts[if parts[1].value(argument)?.is_true() {
                0
            } else {
                2
            }]
            .value(argument),
            Self::Chain(first, rest) => {
                let (mut left, compares) = (
                    first.value(argument)?,
                    LEVELS[COMPARISONS].contains(&rest[0].0),
                );
                for (operator, right) in rest {
                    left = match *operator {
                        "or" | "and" if left.is_true() == (*operator == "or") => return Ok(left),
                        "or" | "and" => right.value(argument)?,
                        _ => {
                            let right = right.value(argument)?;
                            match apply(operator, left.number()?, right.number()?)? {
                                0.0 if compares => return Ok(truth(false)),
                                _ if compares => right,
                                result => Value::Number(result),
                            }
                        }
                    };
                }
                Ok(if compares { truth(true) } else { left })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

    fn holds(text: &str, argument: &Value) -> Parsed<bool> {
        Criteria::parse(text)?.holds(argument)
    }

    #[test]
    fn expressions_mean_what_they_do_in_python() {
        for text in [
            "1 < x <= 3 != 4",
            "not 3 > x > 1",
            "-x ** 2 == -9",
            "2 ** -1 == .5",
            "2 ** 3 ** 2 == 512",
            "-7 // x == -3",
            "-7 % x == 2",
            "10 - x - 2 == 5",
            "1 + x * 2 == 7",
            "(0 or x) == 3",
            "x or 1 / 0",
            "not (0 and 1 / 0)",
            "not x == 2 and True",
            "(1 if x > 5 else 2 if x > 2 else 3) == 2",
            "max(1, x, 2) == abs(-3e0)",
            "(x > 1) + (x > 2) == 2",
        ] {
            assert_eq!(
                holds(&format!("lambda x:{text}"), &Value::Number(3.0)),
                Ok(true),
                "{text}"
            );
            assert_eq!(
                holds(&format!("lambda x:not ({text})"), &Value::Number(3.0)),
                Ok(false),
                "{text}"
            );
        }
        let map = |entries: [(&str, Value); 2]| {
            Value::Map(entries.map(|(key, value)| (key.to_owned(), value)).into())
        };
        let label = map([
            ("n", Value::Number(2.0)),
            (
                "r",
                map([("a", Value::Number(9.0)), ("b", Value::Number(10.0))]),
            ),
        ]);
        let text = r#"lambda l: bool(min(l["r"].values()) / max(l['r'].values()) < 0.95) and sum(l["r"].values()) == l["r"]["b"] + 9 and len(l["r"]) == l["n"]"#;
        assert_eq!(holds(text, &label), Ok(true));
    }

    #[test]
    fn code_is_refused_with_its_place() {
        for (text, refusal) in [
            (
                "lambda x: __import__('os').system('id')",
                r#"at character 11: expected a number, x, or a call of abs, min, max, sum, len, bool, found "__import__""#,
            ),
            (
                "lambda x: x.__class__",
                "at character 13: expected `values`",
            ),
            (
                "lambda x: x > 0; exit()",
                "at character 16: expected an operator",
            ),
            ("print(1)", "at character 1: expected `lambda`"),
            ("lambda x: nan", "at character 11: "),
            (
                &format!("lambda x: {}", "(".repeat(1000)),
                "expected less nesting",
            ),
            (
                &format!("lambda x: {}x", "-".repeat(1000)),
                "expected less nesting",
            ),
        ] {
            assert!(
                Criteria::parse(text).unwrap_err().contains(refusal),
                "{text}"
            );
        }
    }

    #[test]
    fn random_tokens_are_refused_or_have_a_value() {
        let words = Vec::from_iter(
            "x x 1 0 ( ) [ ] ' 'a' . values min len , - ** / < and not if else é".split(' '),
        );
        let mut rng = StdRng::seed_from_u64(1);
        let mut text = |length| {
            String::from_iter((0..length).map(|_| format!("{} ", words.choose(&mut rng).unwrap())))
        };
        let valid = (0..5000).filter(|round| {
            holds(
                &format!("lambda x: {}", text(1 + round % 6)),
                &Value::Number(2.0),
            )
            .is_ok()
        });
        assert!(valid.count() > 100);
    }
}
