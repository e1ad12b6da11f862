//! What an unquoted YAML word means to kubectl, which follows neither YAML 1.1 nor 1.2 exactly.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

/// The value of a scalar that has one of YAML's own tags, such as `!!str`. An error never quotes it.
pub fn tagged(tag: &str, text: &str) -> Result<Value, String> {
    let value = match tag {
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(Value::String)
        }
        "bool" => Some(plain(text)?).filter(Value::is_boolean),
        "int" | "float" => Some(plain(text)?).filter(Value::is_number),
        "null" => Some(plain(text)?).filter(Value::is_null),
        _ => Some(text.into()),
    };
    value.ok_or_else(|| format!("the value does not fit its tag !!{tag}"))
}

/// The value of a scalar without quotes or tag.
pub fn plain(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN")
            || matches!(unsigned(text), ".inf" | ".Inf" | ".INF") =>
        {
            return Err("JSON has no such number; put it in quotes".into());
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// A whole number is an integer however it was written, so that `replicas: 3.0` is 3.
pub fn float(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        (number as i64).into()
    } else {
        number.into()
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()).map(float))
}

fn integer(text: &str) -> Option<Value> {
    let (radix, digits) = match unsigned(text).split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (if unsigned(text).starts_with('0') { 8 } else { 10 }, unsigned(text)),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(size).map(Value::from) } else { Some(size.into()) }
}
