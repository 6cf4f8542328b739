//! A rule's `criteria`: a Python lambda, of which a safe subset is read. Nothing in it can run
//! code.

mod evaluate;
mod parse;
mod syntax;

pub use evaluate::Value;
use syntax::Expression;

const MAX_BYTES: usize = 2000;

/// An error is its message.
type Result<T> = std::result::Result<T, String>;

/// A lambda of one argument.
#[derive(Clone, Debug)]
pub struct Criteria {
    /// The lambda as it was written.
    pub text: String,
    /// The keys that it takes from its argument.
    pub labels: Vec<String>,
    body: Expression,
}

impl Criteria {
    /// Reads a lambda. The error gives the place of what is not allowed.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is past the limit of {MAX_BYTES} bytes"));
        }
        parse::lambda(text)
    }

    /// Whether it is true of a value.
    pub fn holds(&self, argument: &Value) -> Result<bool> {
        Ok(self.body.value(argument)?.is_true())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

    fn holds(text: &str, argument: &Value) -> Result<bool> {
        Criteria::parse(text)?.holds(argument)
    }

    fn map(entries: [(&str, Value); 2]) -> Value {
        Value::Map(entries.map(|(key, value)| (key.to_owned(), value)).into())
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
            let x = Value::Number(3.0);
            let plain = holds(&format!("lambda x:{text}"), &x);
            let negated = holds(&format!("lambda x:not ({text})"), &x);
            assert_eq!(plain, Ok(true), "{text}");
            assert_eq!(negated, Ok(false), "{text}");
        }
    }

    #[test]
    fn labels_are_read_as_python_reads_a_dictionary() {
        let ranks = map([("a", Value::Number(9.0)), ("b", Value::Number(10.0))]);
        let labels = map([("n", Value::Number(2.0)), ("r", ranks)]);
        let text = r#"lambda l: bool(min(l["r"].values()) / max(l['r'].values()) < 0.95)
            and sum(l["r"].values()) == l["r"]["b"] + 9
            and len(l["r"]) == l["n"]"#;
        assert_eq!(holds(text, &labels), Ok(true));
    }

    #[test]
    fn code_is_refused_with_its_place() {
        for (text, refusal) in [
            (
                "lambda x: __import__('os').system('id')",
                "at character 11: expected a number, x, or a call of abs, min, max, sum, len, \
                 bool, found \"__import__\"",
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
            let error = Criteria::parse(text).unwrap_err();
            assert!(error.contains(refusal), "{text}: {error}");
        }
    }

    #[test]
    fn random_tokens_are_refused_or_have_a_value() {
        let words = "x x 1 0 ( ) [ ] ' 'a' . values min len , - ** / < and not if else é";
        let words: Vec<&str> = words.split(' ').collect();
        let mut rng = StdRng::seed_from_u64(1);
        let mut valid = 0;
        for round in 0..5000 {
            let mut text = "lambda x: ".to_owned();
            for _ in 0..1 + round % 6 {
                text += words.choose(&mut rng).unwrap();
                text += " ";
            }
            if holds(&text, &Value::Number(2.0)).is_ok() {
                valid += 1;
            }
        }
        assert!(valid > 100);
    }
}
