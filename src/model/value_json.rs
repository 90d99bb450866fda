//! Writes values as JSON.

use std::io::Write;

use super::Value;
use super::decimal::Decimal;

impl Value {
    /// Appends the value as JSON. Decimals keep their exact digits; `quoted` makes them and integers strings.
    fn write_json(&self, out: &mut Vec<u8>, quoted: bool) {
        // Writing to a `Vec` cannot fail.
        let _ = match self {
            Self::Null => out.write_all(b"null"),
            Self::Float(float) => serde_json::to_writer(out, float).map_err(Into::into),
            Self::Text(text) => serde_json::to_writer(out, text).map_err(Into::into),
            Self::Number(Decimal { units, scale: 0 }) if !quoted => {
                out.write_all(itoa::Buffer::new().format(*units).as_bytes())
            }
            Self::Number(_) if !quoted => write!(out, "{self}"),
            Self::Boolean(_) => write!(out, "{self}"),
            Self::Number(_) | Self::Date(_) | Self::Timestamp(_) => write!(out, "\"{self}\""),
            Self::List(items) => {
                out.push(b'[');
                for (position, item) in items.iter().enumerate() {
                    if position > 0 {
                        out.push(b',');
                    }
                    item.write_json(out, quoted);
                }
                out.write_all(b"]")
            }
        };
    }
}

/// Names, escaped once for the many objects that have them.
pub(crate) struct JsonNames(Vec<String>);

impl JsonNames {
    pub(crate) fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.map(|name| serde_json::to_string(name).unwrap_or_default() + ":").collect())
    }

    pub(crate) fn write_object(&self, values: &[Value], out: &mut Vec<u8>, quoted: bool) {
        out.push(b'{');
        for (position, (name, value)) in self.0.iter().zip(values).enumerate() {
            if position > 0 {
                out.push(b',');
            }
            out.extend(name.as_bytes());
            value.write_json(out, quoted);
        }
        out.push(b'}');
    }
}
