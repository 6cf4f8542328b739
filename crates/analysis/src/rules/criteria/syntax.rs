//! The tree of a lambda's body.

/// A part of a lambda that has a value.
#[derive(Clone, Debug)]
pub enum Expression {
    Number(f64),
    /// The lambda's argument.
    Argument,
    /// This is `map["key"]`.
    Index {
        map: Box<Self>,
        key: String,
    },
    /// This is `map.values()`.
    Values(Box<Self>),
    Call {
        function: Function,
        arguments: Vec<Self>,
    },
    Not(Box<Self>),
    /// This is `-a`.
    Negative(Box<Self>),
    /// This is `+a`.
    Positive(Box<Self>),
    Or(Chain<Or>),
    And(Chain<And>),
    /// As in Python, `a < b < c` means `a < b and b < c`.
    Comparisons(Chain<Comparison>),
    Arithmetic(Chain<Arithmetic>),
    /// This is `if_true if condition else if_false`.
    Choice {
        if_true: Box<Self>,
        condition: Box<Self>,
        if_false: Box<Self>,
    },
}

/// Operands with operators of one precedence between them. It is a list and not a tree, so that a
/// long sum needs no deep recursion.
#[derive(Clone, Debug)]
pub struct Chain<Operator> {
    pub first: Box<Expression>,
    /// Each further operand, after its operator.
    pub rest: Vec<(Operator, Expression)>,
}

/// An operator or a function, which the parser knows by its text.
pub trait Symbol: Copy {
    fn text(self) -> &'static str;
}

#[derive(Clone, Copy, Debug)]
pub struct Or;

impl Symbol for Or {
    fn text(self) -> &'static str {
        "or"
    }
}

#[derive(Clone, Copy, Debug)]
pub struct And;

impl Symbol for And {
    fn text(self) -> &'static str {
        "and"
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
}

impl Symbol for Comparison {
    fn text(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::Equal => "==",
            Self::Unequal => "!=",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

impl Symbol for Arithmetic {
    fn text(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::FloorDivide => "//",
            Self::Remainder => "%",
            Self::Power => "**",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Abs,
    Min,
    Max,
    Sum,
    Len,
    Bool,
}

impl Symbol for Function {
    fn text(self) -> &'static str {
        match self {
            Self::Abs => "abs",
            Self::Min => "min",
            Self::Max => "max",
            Self::Sum => "sum",
            Self::Len => "len",
            Self::Bool => "bool",
        }
    }
}
