//! Reads a lambda by recursive descent. There is a method for each level of Python's precedence,
//! from the loosest to the tightest.

use super::syntax::{And, Arithmetic, Chain, Comparison, Expression, Function, Or, Symbol};
use super::{Criteria, Result};
use regex_lite::{Match, Regex};

const MAX_DEPTH: usize = 50;
const QUOTES: [char; 2] = ['"', '\''];

/// A token is the first of these that matches.
const TOKEN_PATTERNS: [&str; 6] = [
    // A number.
    r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?",
    // A name or a keyword.
    r"\w+",
    // A string, in either kind of quotes.
    r#""[^"\\]*""#,
    r"'[^'\\]*'",
    // An operator of two characters.
    r"\*\*|//|[<>=!]=",
    // Any other character.
    r"\S",
];

const COMPARISONS: [Comparison; 6] = [
    Comparison::Less,
    Comparison::AtMost,
    Comparison::Greater,
    Comparison::AtLeast,
    Comparison::Equal,
    Comparison::Unequal,
];
const SUMS: [Arithmetic; 2] = [Arithmetic::Add, Arithmetic::Subtract];
const PRODUCTS: [Arithmetic; 4] = [
    Arithmetic::Multiply,
    Arithmetic::Divide,
    Arithmetic::FloorDivide,
    Arithmetic::Remainder,
];
const FUNCTIONS: [Function; 6] = [
    Function::Abs,
    Function::Min,
    Function::Max,
    Function::Sum,
    Function::Len,
    Function::Bool,
];

struct Parser<'a> {
    tokens: Vec<Match<'a>>,
    /// The index of the next token.
    position: usize,
    /// The name of the lambda's argument.
    argument: &'a str,
    depth: usize,
    /// The keys that have been taken from the argument so far.
    labels: Vec<String>,
}

/// One of the parser's methods that reads an expression.
type Level<'a> = fn(&mut Parser<'a>) -> Result<Expression>;

pub fn lambda(text: &str) -> Result<Criteria> {
    let token = Regex::new(&TOKEN_PATTERNS.join("|")).expect("the pattern is valid");
    let mut parser = Parser {
        tokens: token.find_iter(text).collect(),
        position: 0,
        argument: "",
        depth: 0,
        labels: Vec::new(),
    };
    parser.expect("lambda")?;
    parser.argument = parser.argument_name()?;
    parser.expect(":")?;
    let body = parser.expression()?;
    if parser.position < parser.tokens.len() {
        return Err(parser.expected("an operator"));
    }
    Ok(Criteria {
        text: text.to_owned(),
        labels: parser.labels,
        body,
    })
}

fn without_quotes(token: &str) -> Option<&str> {
    token.strip_prefix(QUOTES)?.strip_suffix(QUOTES)
}

impl<'a> Parser<'a> {
    /// The next token. It is empty at the end.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.position).map_or("", Match::as_str)
    }

    /// The error for a next token that is not what is wanted.
    fn expected(&self, wanted: &str) -> String {
        match self.tokens.get(self.position) {
            Some(token) => format!(
                "at character {}: expected {wanted}, found {}",
                token.start() + 1,
                base::quoted(token.as_str())
            ),
            None => format!("at its end: expected {wanted}"),
        }
    }

    /// Takes the next token if it is this word, and says whether it was.
    fn take(&mut self, word: &str) -> bool {
        if self.peek() != word {
            return false;
        }
        self.position += 1;
        true
    }

    /// Takes the next token if it is one of these.
    fn take_one_of<S: Symbol>(&mut self, symbols: &[S]) -> Option<S> {
        let symbol = symbols.iter().find(|symbol| symbol.text() == self.peek())?;
        self.position += 1;
        Some(*symbol)
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if !self.take(word) {
            return Err(self.expected(&format!("`{word}`")));
        }
        Ok(())
    }

    fn argument_name(&mut self) -> Result<&'a str> {
        let name = self.peek();
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            return Err(self.expected("the argument's name"));
        }
        self.position += 1;
        Ok(name)
    }

    /// Reads one level deeper. Every recursion goes through this, which bounds the stack.
    fn nested(&mut self, level: Level<'a>) -> Result<Expression> {
        if self.depth == MAX_DEPTH {
            return Err(self.expected("less nesting"));
        }
        self.depth += 1;
        let inner = level(self);
        self.depth -= 1;
        inner
    }

    /// Reads operands with any of these operators between them. `variant` makes an expression of
    /// several, and a single one stands for itself.
    fn chain<S: Symbol>(
        &mut self,
        operators: &[S],
        operand: Level<'a>,
        variant: fn(Chain<S>) -> Expression,
    ) -> Result<Expression> {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(operator) = self.take_one_of(operators) {
            rest.push((operator, operand(self)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        let first = Box::new(first);
        Ok(variant(Chain { first, rest }))
    }

    fn expression(&mut self) -> Result<Expression> {
        self.nested(Self::choice)
    }

    fn choice(&mut self) -> Result<Expression> {
        let value = self.or()?;
        if !self.take("if") {
            return Ok(value);
        }
        let condition = self.or()?;
        self.expect("else")?;
        Ok(Expression::Choice {
            if_true: Box::new(value),
            condition: Box::new(condition),
            if_false: Box::new(self.expression()?),
        })
    }

    fn or(&mut self) -> Result<Expression> {
        self.chain(&[Or], Self::and, Expression::Or)
    }

    fn and(&mut self) -> Result<Expression> {
        self.chain(&[And], Self::not, Expression::And)
    }

    fn not(&mut self) -> Result<Expression> {
        if self.take("not") {
            return Ok(Expression::Not(Box::new(self.nested(Self::not)?)));
        }
        self.comparison()
    }

    fn comparison(&mut self) -> Result<Expression> {
        self.chain(&COMPARISONS, Self::sum, Expression::Comparisons)
    }

    fn sum(&mut self) -> Result<Expression> {
        self.chain(&SUMS, Self::product, Expression::Arithmetic)
    }

    fn product(&mut self) -> Result<Expression> {
        self.chain(&PRODUCTS, Self::signed, Expression::Arithmetic)
    }

    fn signed(&mut self) -> Result<Expression> {
        if self.take("-") {
            return Ok(Expression::Negative(Box::new(self.nested(Self::signed)?)));
        }
        if self.take("+") {
            return Ok(Expression::Positive(Box::new(self.nested(Self::signed)?)));
        }
        self.power()
    }

    /// A power groups from the right, and its exponent may have a sign.
    fn power(&mut self) -> Result<Expression> {
        let base = self.postfix()?;
        if !self.take(Arithmetic::Power.text()) {
            return Ok(base);
        }
        let exponent = self.nested(Self::signed)?;
        Ok(Expression::Arithmetic(Chain {
            first: Box::new(base),
            rest: vec![(Arithmetic::Power, exponent)],
        }))
    }

    /// Reads an atom, any keys after it, and perhaps `.values()`.
    fn postfix(&mut self) -> Result<Expression> {
        let mut value = self.atom()?;
        while self.take("[") {
            let key = self.key()?;
            self.expect("]")?;
            if matches!(value, Expression::Argument) {
                self.labels.push(key.clone());
            }
            let map = Box::new(value);
            value = Expression::Index { map, key };
        }
        if self.take(".") {
            self.expect("values")?;
            self.expect("(")?;
            self.expect(")")?;
            return Ok(Expression::Values(Box::new(value)));
        }
        Ok(value)
    }

    fn key(&mut self) -> Result<String> {
        let Some(key) = without_quotes(self.peek()) else {
            return Err(self.expected("a name in quotes"));
        };
        self.position += 1;
        Ok(key.to_owned())
    }

    /// Reads the argument, a constant, a call, or an expression in parentheses.
    fn atom(&mut self) -> Result<Expression> {
        if self.take(self.argument) {
            return Ok(Expression::Argument);
        }
        if let Some(number) = constant(self.peek()) {
            self.position += 1;
            return Ok(Expression::Number(number));
        }
        let function = self.take_one_of(&FUNCTIONS);
        if !self.take("(") {
            let functions = FUNCTIONS.map(Function::text).join(", ");
            let wanted = format!("a number, {}, or a call of {functions}", self.argument);
            return Err(self.expected(&wanted));
        }
        let inner = match function {
            Some(function) => self.call(function)?,
            None => self.expression()?,
        };
        self.expect(")")?;
        Ok(inner)
    }

    /// Reads the arguments of a call.
    fn call(&mut self, function: Function) -> Result<Expression> {
        let takes_several = matches!(function, Function::Min | Function::Max);
        let mut arguments = vec![self.expression()?];
        while takes_several && self.take(",") {
            arguments.push(self.expression()?);
        }
        Ok(Expression::Call {
            function,
            arguments,
        })
    }
}

/// The value of a token that is a truth value or a finite number.
fn constant(token: &str) -> Option<f64> {
    match token {
        "True" => Some(1.0),
        "False" => Some(0.0),
        _ => token.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}
