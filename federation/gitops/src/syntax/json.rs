//! JSON values, one after another. Each part is read as a slice of the text, which tells its line.

use std::collections::BTreeMap;
use std::fmt;

use hansa_model::limits::NESTING;
use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::{Fault, Node, Shape, check_repeat, scalar};

pub fn split(text: &str) -> Result<Vec<&RawValue>, Fault> {
    Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().map_err(|error| fault(1, &error))
}

/// `values` are what [`split`] made of `text`.
pub fn build(text: &str, values: &[&RawValue]) -> Result<Vec<Node>, Fault> {
    let mut reader = Reader { text, offset: 0, line: 1 };
    values.iter().map(|value| reader.node(value, 0)).collect()
}

fn fault(first_line: usize, error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Fault::new(first_line + error.line().saturating_sub(1), format!("is not valid JSON: {cause}"))
}

/// Visits values in the order of the text, and so counts each line break once.
struct Reader<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Reader<'_> {
    fn node(&mut self, raw: &RawValue, depth: usize) -> Result<Node, Fault> {
        let raw = raw.get();
        let offset = raw.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        let line = self.line;
        let invalid = |error| fault(line, &error);

        let shape = match raw.chars().next() {
            Some('[' | '{') if depth == NESTING => return Err(Fault::too_deep(line)),
            Some('[') => {
                let items: Vec<&RawValue> = serde_json::from_str(raw).map_err(invalid)?;
                Shape::List(items.iter().map(|item| self.node(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            Some('{') => {
                let mut fields = BTreeMap::new();
                for (key, field) in Deserializer::from_str(raw).deserialize_map(Fields).map_err(invalid)? {
                    let field = self.node(field, depth + 1)?;
                    if let Some(earlier) = fields.insert(key, field.clone()) {
                        check_repeat(&earlier, &field)?;
                    }
                }
                Shape::Map(fields)
            }
            _ => Shape::Scalar(match serde_json::from_str(raw).map_err(invalid)? {
                Value::Number(number) if number.is_f64() => {
                    number.as_f64().map_or(Value::Null, scalar::float)
                }
                other => other,
            }),
        };
        Ok(Node::new(line, shape))
    }
}

/// An object's fields in their order, repeats included.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
